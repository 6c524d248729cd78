"""A Citus coordinator and two workers, where the PostgreSQL under test has Citus."""

import contextlib
from pathlib import Path

from harness import Cluster, installation

IS_INSTALLED = (Path(installation.pg_config("sharedir")) / "extension/citus.control").exists()
SETTINGS = {"shared_preload_libraries": "citus", "citus.shard_count": 4,
            "citus.node_conninfo": "sslmode=disable", "citus.local_hostname": "127.0.0.1"}


class Citus(contextlib.ExitStack):
    def __init__(self):
        super().__init__()
        # libpq in the nodes looks for certificates in the home directory.
        self.nodes = [self.enter_context(Cluster(SETTINGS, tcp=True, environment={"HOME": "/"}))
                      for _ in range(3)]
        self.coordinator, *self.workers = self.nodes

    @contextlib.contextmanager
    def database(self):
        """A superuser's session on the coordinator. Only the coordinator has pgsink."""
        with contextlib.ExitStack() as stack:
            name = self.coordinator.unique_name("citus")
            for node in self.nodes:
                with node.connect() as admin:
                    admin.execute(f"CREATE DATABASE {name}")
                stack.callback(self._drop, node, name)
                with node.connect(name) as session:
                    session.execute("CREATE EXTENSION citus")
            db = stack.enter_context(self.coordinator.connect(name))
            db.execute("SELECT citus_set_coordinator_host('127.0.0.1', %s)", self.coordinator.port)
            for worker in self.workers:
                db.execute("SELECT citus_add_node('127.0.0.1', %s)", worker.port)
            yield db

    @staticmethod
    def _drop(node, name):
        with node.connect() as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
