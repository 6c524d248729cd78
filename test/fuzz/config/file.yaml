source: {dsn: "sqlite:///srv/apiary.db", instance: a, wake: "unix:///srv/apiary.sock"}
target: {dsn: "postgres:///a", schema: b}
sync: {interval: 1m30.5s, overlap: 10ms, batch_size: 100}
defaults: {enabled: false}
