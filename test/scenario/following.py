"""What the tests of followers share."""

from harness import wait_until


def status(replica):
    (row,) = replica.db.records("SELECT * FROM pgsink_status WHERE server = %s", replica.name)
    return row


def wait_for_state(replica, state):
    return wait_until(lambda: (row := status(replica)).state == state and row)


def follow(replica):
    """Returns the status once the follower has the whole source."""
    before = status(replica).last_pass_at
    replica.call("follow")
    return wait_until(lambda: (row := status(replica)).last_pass_at != before and row)


def workers(db):
    return db.records("SELECT * FROM pg_stat_activity"
                      " WHERE backend_type = 'pgsink follower' AND datname = current_database()")


def catches_up(replica):
    """Waits until the follower has made the target exact."""
    wait_until(lambda: not replica.verify())
    replica.check()


def sees_new_log_line(replica, apiary):
    before = replica.count("service_logs")
    apiary.log_service()
    wait_until(lambda: replica.count("service_logs") == before + 1)
