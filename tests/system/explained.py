"""Reading what `explain` says."""

import json

from lab import run
from logs import READER


def explain(*arguments, **options):
    return run(READER, "explain", *arguments, **options)


class Verdicts(dict):
    """One job's JSON lines, by finding."""

    def __init__(self, job, *logs):
        lines = explain("--format", "json", "--job", job, *logs).stdout.splitlines()
        super().__init__((line["finding"], line) for line in map(json.loads, lines))
        self.screen = explain("--job", job, *logs).stdout
        print(self.screen)

    def found(self):
        return [name for name, line in self.items() if line["state"] == "found"]

    def set_aside(self, name):
        """For a true finding that the test did not mean to cause."""
        if name in self.found():
            self[name]["state"] = "set aside"
        for rank, other in enumerate(self.found(), 1):
            self[other]["rank"] = rank

    def check(self, name, share=None, culprit=None, rank=1):
        line = self[name]
        assert (line["state"], line["rank"]) == ("found", rank), self.screen
        assert share is None or abs(line["share"] - share) <= 0.05, f"{share}\n{self.screen}"
        assert culprit is None or line["culprit"] == culprit, self.screen
        return line["text"]
