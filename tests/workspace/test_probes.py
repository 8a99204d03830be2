import difflib
import random
import subprocess
import sys
import time
import tracemalloc

import pytest

from graphcycle.rules.experiments import MOST_NAMED
from graphcycle.workspace.probes import ChangedFile, probe
from graphcycle.workspace.syntax.languages import language_of
from graphcycle.workspace.syntax.trees import parse


def versions(path, marked):
    """Lines that start with `-` are in the old version alone, and those with `+` in the new."""
    lines = marked.strip("\n").split("\n")
    old, new = ("".join(f"{line[1:]}\n" for line in lines if line[:1] != other) for other in "+-")
    return ChangedFile(path, old.encode(), new.encode())


def made(*files):
    """Each probe's path and content, when the tests catch them all."""
    seen = []
    result = probe(files, lambda path, content: bool(seen.append((path, content))), 60)
    assert (result["tried"], result["untried"], result["unpinned"]) == (len(seen), 0, [])
    return seen


def edits(file):
    """What each probe took out and put in, without indents."""

    def edit(content):
        diff = difflib.ndiff(file.new.decode().split("\n"), content.decode().split("\n"))
        return " ".join(line[0] + line[2:].strip() for line in diff if line[0] in "+-")

    return sorted(edit(content) for _, content in made(file))


def unpinned(file):
    return [found["line"] for found in probe([file], lambda *_: True, 60)["unpinned"]]


BRACES = "\n+if (a) {\n+b();\n+}\n"
BRACED_EDITS = ["-b(); +;", "-if (a) { +if (!((a))) {", "-if (a) { -b(); -}"]
GUARDS = {
    "a.py": (" def f():\n+  if a:\n+    b()\n   c()", ["-b() +pass", "-if a: +if (not (a)):", "-if a: -b()"]),
    "a.js": (f" function f() {{{BRACES} c(); }}", BRACED_EDITS),
    "a.ts": (f" function f(a: A) {{{BRACES} c(<A>a); }}", BRACED_EDITS),
    "a.tsx": (f" function f(a: A) {{{BRACES} return <p>é</p>; }}", BRACED_EDITS),
    "A.java": (f" class A {{ void f() {{{BRACES} c(); }} }}", BRACED_EDITS),
    "A.cs": (
        f" class A {{ void F() {{{BRACES} C(); }} }}",
        ["-b(); +;", "-if (a) { +if ((!(a))) {", BRACED_EDITS[2]],
    ),
    "a.php": (f" <?php function f() {{{BRACES} c(); }}", BRACED_EDITS),
    "a.go": (
        " package a\n func f() {\n+if a {\n+b()\n+}\n c()\n }",
        ["-b() +", "-if a { +if (!(a)) {", "-if a { -b() -}"],
    ),
    "a.rs": (
        " fn f() {\n+if a {\n+b();\n+}\n c() }",
        ["-b(); +;", "-if a { +if (!(a)) {", "-if a { -b(); -}"],
    ),
    "a.rb": (" def f\n+if a\n+b(1)\n+end\n c\n end", ["-b(1) +nil", "-if a +if (!(a))", "-if a -b(1) -end"]),
}


@pytest.mark.parametrize("path", GUARDS)
def test_a_new_guard_is_reverted_dropped_and_negated(path):
    marked, expected = GUARDS[path]
    assert edits(versions(path, marked)) == sorted(expected)


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        (
            "a.py",
            '+"""Doc."""\n+import os\n+\n def f():\n+    """Doc."""\n+    # Why.\n-    g()\n+    g()  # é',
        ),
        ("a.py", "-def f(a, b=1):\n+def f(a: int, b: int = 1) -> None:\n+    c: int\n     g()"),
        ("a.py", "+if typing.TYPE_CHECKING:\n+    A = int\n+type B = int\n-f(1, 2)\n+f(\n+    1, 2\n+)"),
        ("a.pyi", "+def f() -> int: ..."),
        ("a.js", '+"use strict";\n+const a = require("a");\n+/** Doc. */\n f();'),
        ("a.ts", '+import a from "a";\n+export interface A { b: 1 }\n+type B = 1;\n-f(a);\n+f<B>(a! as A);'),
        ("a.go", ' package a\n+import "os"\n+// Doc.\n+type A interface{ B() }'),
        ("a.rs", "+use a::b;\n+/// Doc.\n fn f() {}\n+#[cfg(test)]\n+mod tests { #[test] fn t() { f(); } }"),
        ("A.java", "+import a.B;\n interface A {\n+  /** Doc. */\n+  void f();\n }"),
        ("a.rb", '+require "a"\n+# Why.\n f'),
        ("a.yaml", " a: 1\n+\n+  # Why."),
        ("README.md", "+Words."),
        ("tests/test_a.py", "+f()"),
        ("uv.lock", "+a = 1"),
        ("Cargo.toml", "+a = 1"),
        ("requirements/dev.txt", "+a==1"),
        ("logo.png", "+\0\1\2"),
    ],
)
def test_what_cannot_matter_gets_no_probe(path, marked):
    assert made(versions(path, marked)) == []


@pytest.mark.parametrize(
    ("path", "marked"),
    [
        ("a.py", " if a:\n     b()\n-    c()\n+c()"),
        ("a.js", ' f(\n-"a b"\n+"a  b"\n );'),
        ("a.yaml", " a:\n-b: 1\n+  b: 1"),
    ],
)
def test_white_space_that_has_a_meaning_is_probed(path, marked):
    file = versions(path, marked)
    assert (path, file.old) in made(file)


def test_a_hunk_that_is_one_statement_is_tried_once():
    assert edits(versions("a.py", " def f():\n+    # Why.\n+    a()\n     b()")) == ["-a() +pass"]


def test_what_would_not_parse_or_compile_is_not_run():
    assert edits(versions("a.py", "+try:\n+    import a\n # Why.\n+except E:\n+    import b")) == []
    assert edits(versions("a.js", "+try {\n a();\n+} finally {}")) == []
    assert edits(versions("a.rs", " fn f() {\n-if let B = a {}\n+if let A = a {}\n }")) == [
        "-if let A = a {} +if let B = a {}"
    ]
    go = versions("a.go", " package a\n func f() int {\n-return 1\n+return 2\n }")
    assert edits(go) == ["-return 2 +return 1"]


def test_a_reverted_rust_hunk_keeps_the_test_that_came_with_it():
    file = versions("a.rs", " fn f() {}\n+fn g() {}\n+#[test]\n+fn t() { g(); }")
    [(_, content)] = made(file)
    assert content.split() == b"fn f() {} #[test] fn t() { g(); }".split()


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("bom", [b"", b"\xef\xbb\xbf"])
def test_lines_are_right_however_the_file_is_saved(bom, ending):
    plain = versions(
        "a.py", '-a = 0\n+a = 1\n b = "é😀\u2028\x85"\n \f\n c = 2\n+d = "é" if ü else 3\n e = 4'
    )
    file = plain._replace(new=bom + plain.new.replace(b"\n", ending))
    assert unpinned(file) == [1, 5]
    assert all(content.startswith(bom) and "😀".encode() in content for _, content in made(file))
    assert file.new.replace(" ü ".encode(), " (not (ü)) ".encode()) in dict.fromkeys(c for _, c in made(file))


def test_removed_code_is_named_by_the_line_in_its_place():
    assert unpinned(versions("a.py", " a()\n-b()\n c()\n d()\n-e()")) == [2, 3]
    assert unpinned(versions("a.py", "-a()")) == [1]


def test_without_a_grammar_hunks_are_reverted_and_the_file_is_named():
    file = versions("a.lua", "-a()\n+b()\n c()\n+d()")
    assert sorted(content for _, content in made(file)) == [b"a()\nc()\nd()\n", b"b()\nc()\n"]
    assert probe([file], lambda *_: False, 60)["unparsed"] == ["a.lua"]


def test_syntax_that_the_grammar_lacks_leaves_the_rest_of_the_file_probed():
    file = versions("a.ts", " let a: A %% B;\n+/** Doc. */\n b();\n-c(1);\n+c(2);")
    assert edits(file) == ["-c(2); +;", "-c(2); +c(1);"]


def test_a_short_budget_is_spread_over_files_kinds_and_lines():
    marked = "\n".join(f"+if a{n}:\n+    b{n}()\n c{n}()" for n in range(8))
    seen = made(*(versions(path, marked) for path in ("a.py", "b.py", "c.py")))
    assert [path for path, _ in seen[:6]] == ["a.py", "b.py", "c.py"] * 2
    assert (b"a0" not in seen[0][1], b"pass" in seen[1][1], b"not" in seen[2][1]) == (True, True, True)
    assert b"a4" not in seen[9][1]


def test_what_the_budget_leaves_out_is_counted_and_never_called_pinned_or_unpinned():
    file = ChangedFile("a.py", None, b"a()\nb()\nc()\nd()\n")
    answers = [True, None]
    result = probe([file], lambda *_: answers.pop(0), 60)
    assert result == {"unpinned": [{"path": "a.py", "line": 1}], "tried": 1, "untried": 3, "unparsed": []}
    slow = probe([file], lambda *_: bool(time.sleep(0.5)), 0.5)
    assert (slow["tried"], slow["untried"]) == (1, 3)
    assert probe([file], lambda *_: pytest.fail("No time was given."), 0)["untried"] == 4


def test_long_lists_are_cut():
    assert unpinned(ChangedFile("a.py", None, b"a()\n" * 300)) == list(range(1, MOST_NAMED + 1))


def test_time_and_memory_grow_with_the_change_and_no_faster():
    def cost(count):
        file = versions("a.py", "\n".join(f"+if a:\n+    b()\n c({n})" for n in range(count)))
        tracemalloc.start()
        start = time.process_time()
        assert probe([file], lambda *_: None, 60)["untried"] == 3 * count
        spent, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return spent, peak

    (short_time, short_memory), (long_time, long_memory) = cost(500), cost(5000)
    assert long_time < 30 * short_time
    assert long_memory < 15 * short_memory


@pytest.mark.parametrize("seed", range(20))
def test_every_probe_of_a_random_change_parses_and_differs(seed):
    dice = random.Random(seed)
    path, blocks = dice.choice(
        [
            (
                "a.py",
                ["f(N)", "if a > N:\n  b()\nelse:\n  c()", "x = [a for a in b if N]", "# N", "a(); b(N)"],
            ),
            ("a.ts", ["f(N)", "if (a) b(N); else c();", "for (let i = N; i < 9; i++) {}", "x = a ? N : 2"]),
            ("a.go", ["func fN() {\nfor a < 1 {\na++\n}\n}", "func gN() { switch { case a: b() } }"]),
            ("a.rs", ["fn fN() { while a && let B = c { d(); } }", "#[test]\nfn tN() {}", "// N"]),
        ]
    )
    chosen = [dice.choice(blocks).replace("N", str(number)) + "\n" for number in range(12)]
    old, new = ("".join(block for block in chosen if dice.random() < 0.6).encode() for _ in range(2))
    new += blocks[0].replace("N", "99").encode() + b"\n"
    contents = [content for _, content in made(ChangedFile(path, old, new))]
    assert contents and new not in contents
    assert not any(parse(language_of(path), content).has_error for content in contents)


PRICES = """
 def price(amount, member=False):
+    if amount < 0:
+        raise ValueError(amount)
     total = amount
+    if member:
+        total -= 1
+        print("discounted")
     return total
"""


def test_a_real_test_run_shows_the_lines_that_it_does_not_pin(tmp_path):
    def survives(path, content):
        (tmp_path / path).write_bytes(content)
        command = [sys.executable, "-B", "-m", "unittest", "-q"]
        return subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0

    (tmp_path / "test_prices.py").write_text(
        "import unittest, prices\n"
        "class Prices(unittest.TestCase):\n"
        "    def test_member(self):\n"
        "        self.assertEqual(prices.price(5, member=True), 4)\n"
    )
    file = versions("prices.py", PRICES)
    assert survives(file.path, file.new)
    result = probe([file], survives, 120)
    assert [found["line"] for found in result["unpinned"]] == [2, 3, 7]
    assert result["untried"] == 0
