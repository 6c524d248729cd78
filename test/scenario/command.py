"""The pgsink command, run as a user runs it: in a folder, on a pgsink.yaml."""

import os
import signal
import subprocess

import yaml

from harness import wait_until
from harness.installation import BUILD

PROGRAM = BUILD / "pgsink"


class Command:
    def __init__(self, db, folder):
        self.folder = folder
        self.environment = {name: value for name, value in os.environ.items()
                            if not name.startswith("PG")}
        self.environment.update(TARGET=db.dsn, HOME=str(folder))
        self.processes = []
        self.flags = []  # for every command
        self.configure()

    def configure(self, **sections):
        """Writes pgsink.yaml. The keys of each section are added to a minimal file's."""
        document = {"source": {"dsn": "sqlite://apiary.db", "instance": "prod"},
                    "target": {"dsn": "${env:TARGET}"}}
        for name, keys in sections.items():
            document.setdefault(name, {}).update(keys)
        (self.folder / "pgsink.yaml").write_text(yaml.safe_dump(document, sort_keys=False))

    def run(self, *arguments, status=0):
        """Returns all that it printed."""
        done = subprocess.run([PROGRAM, *arguments, *self.flags], cwd=self.folder,
                              env=self.environment, capture_output=True, text=True, timeout=60)
        assert done.returncode == status, done.stdout + done.stderr
        assert done.stderr.startswith("error: ") if status else not done.stderr, done.stderr
        return done.stdout + done.stderr

    def start(self, *arguments, output=None):
        self.processes.append(Running(self, arguments, output))
        return self.processes[-1]

    def close(self):
        for running in self.processes:
            running.stop(signal.SIGKILL)
            print(running.output())


class Running:
    def __init__(self, command, arguments, output):
        self._log = command.folder / f"output-{len(command.processes)}.txt"
        with open(self._log, "w") as log:
            self.process = subprocess.Popen(
                [PROGRAM, *arguments, *command.flags], cwd=command.folder, env=command.environment,
                stdout=output or log, stderr=log)

    def output(self):
        return self._log.read_text()

    def wait_for(self, text, times=1):
        def has_said_it():
            is_running = self.process.poll() is None
            said = self.output().count(text) >= times
            assert said or is_running, self.output()
            return said

        wait_until(has_said_it)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        return self.process.wait(timeout=30)
