import json
import random

import pytest

from graphcycle.workspace.checks.discovery import discover
from tests.support.repos import write
from tests.workspace.discovery.test_choosing import PROJECTS, UNSAFE, chosen

LEVELS = range(40)
HOSTILE = {
    "deep yaml": {".gitlab-ci.yml": "[" * 500_000},
    "multiplying yaml": {
        "Taskfile.yml": "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in LEVELS)
    },
    "self-containing yaml": {".gitlab-ci.yml": "a: &a [*a]\n"},
    "deep json": {"package.json": "[" * 500_000},
    "deep python": {"noxfile.py": "x = " + "-" * 100_000 + "1"},
    "huge": {"Makefile": "lint:\n\tflake8\n" * 200_000},
    "binary": {"Makefile": bytes(range(256)) * 100, "lint.sh": b"\xff\0" * 100},
    "multiplying variables": {
        "Makefile": "".join(f"A{n} = $(A{n + 1}) $(A{n + 1}) $(A{n})\n" for n in LEVELS) + "lint:\n\t$(A0)\n"
    },
    "multiplying shell variables": {"lint.sh": "A=x\n" + "A=$A$A$A\n" * 100},
    "multiplying scripts": {
        "package.json": json.dumps(
            {"scripts": {f"lint:{n}": f"npm run lint:{n + 1} a; npm run lint:{n + 1} b" for n in LEVELS}}
        )
    },
    "self-including": {"Makefile": "include Makefile *\nlint: lint\n", "lint.sh": "sh lint.sh $@ x\n"},
    "deep shell": {"lint.sh": "$(" * 50_000},
    "long lines": dict.fromkeys(
        ["lint.sh", "justfile", "Rakefile", "Makefile", "CONTRIBUTING.md"], "a " * 50_000
    ),
}
PIECES = [
    *"\"'`\\\n\t\0:=#$%*-()[]{}|&;<>.,/@ ",
    "$(",
    "{{",
    "null",
    "[]",
    "{}",
    "1",
    "../",
    " -C ",
    "cd ",
    "é",
]


@pytest.mark.parametrize("files", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_file_does_not_hide_the_usual_commands(tmp_path, files):
    write(tmp_path, {"go.mod": "", **files})
    assert chosen(discover(tmp_path)) == [["go vet ./..."], ["go test ./..."]]


def damaged(text, generator):
    for _ in range(generator.randint(1, 3)):
        start = generator.randint(0, len(text))
        text = text[:start] + generator.choice(PIECES) + text[start + generator.choice([0, 0, 1, 6]) :]
    return text


def test_damaged_files_always_give_a_well_formed_answer(tmp_path):
    generator = random.Random(1)
    samples = [case[0] for case in (*PROJECTS.values(), *UNSAFE.values())]
    for index, files in enumerate(samples * 3):
        root = tmp_path / str(index)
        write(root, {name: damaged(text, generator) for name, text in files.items()})
        found = json.loads(json.dumps(discover(root)))
        for role in ("gate", "test"):
            assert found[role]["chosen"] in (None, *found[role]["candidates"][:1])
            for choice in found[role]["candidates"]:
                assert choice["why"]
                assert all(command and "$UNKNOWN" not in command for command in choice["commands"])
