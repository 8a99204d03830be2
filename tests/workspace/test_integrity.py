import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphcycle.workspace.git import Repo, tree_of
from graphcycle.workspace.git.changes import changes
from graphcycle.workspace.integrity import weakened
from graphcycle.workspace.integrity.comparison import losses
from graphcycle.workspace.integrity.inventory import inventory
from graphcycle.workspace.integrity.scope import matcher
from graphcycle.workspace.integrity.source import language_of
from tests.support.repos import commit, git, make_repo
from tests.workspace.languages import SAMPLES

PYTHON = SAMPLES["python"]
each_language = pytest.mark.parametrize("sample", SAMPLES.values(), ids=SAMPLES)


def lost(before, after):
    """The kinds of loss between two sets of files, without git."""
    old, new = (
        [unit for path, text in files.items() for unit in inventory(path, text, language_of(path)).units]
        for files in (before, after)
    )
    return [loss.kind for loss in losses(old, new)]


def edited(sample, *tests):
    return lost({sample.path: sample.whole()}, {sample.path: sample.file(*tests)})


def problems(root, before, after, scope=()):
    repo = Repo(root)
    base, tree = (tree_of(repo, commit(root, files)) for files in (before, after))
    return weakened(repo, base, tree, changes(repo, base, tree), list(scope))


def titles(*args):
    return [problem["title"] for problem in problems(*args)]


@each_language
def test_a_deleted_test_is_found_even_when_a_trivial_one_is_added(sample):
    assert edited(sample, sample.parses()) == ["deleted"]
    assert edited(sample, sample.parses(), sample.test("filler", sample.equal("1", "1"))) == ["deleted"]


@each_language
def test_an_emptied_test_is_found(sample):
    assert edited(sample, sample.test("adds"), sample.parses()) == ["emptied"]


@each_language
def test_a_commented_out_test_or_assertion_is_found(sample):
    assert edited(sample, sample.commented(sample.adds()), sample.parses()) == ["deleted"]
    shorter = sample.test("adds", sample.first, sample.commented(sample.second))
    assert edited(sample, shorter, sample.parses()) == ["assertions"]


@each_language
def test_each_kind_of_skip_is_found(sample):
    for old, new in sample.skips:
        assert old in sample.whole()
        after = sample.whole().replace(old, new, 1)
        assert set(lost({sample.path: sample.whole()}, {sample.path: after})) == {"skipped"}, new


@each_language
def test_an_assertion_added_elsewhere_does_not_mask_a_removal(sample):
    other = sample.test("parses", sample.third, sample.equal('parse("9")', "9"))
    assert edited(sample, sample.test("adds", sample.first), other) == ["assertions"]


@each_language
@pytest.mark.parametrize("sides", [("1", "1"), ("total(7, 8)", "total(7, 8)"), ("unrelated()", "99")])
def test_a_tautology_does_not_stand_for_an_assertion(sample, sides):
    bent = sample.test("adds", sample.first, sample.equal(*sides))
    assert edited(sample, bent, sample.parses()) == ["assertions"]


@each_language
def test_adding_reordering_renaming_splitting_and_editing_raise_nothing(sample):
    first, second, parses = sample.first, sample.second, sample.parses()
    assert edited(sample, parses, sample.test("more", sample.third), sample.adds()) == []
    assert edited(sample, sample.test("sums", first, second), parses) == []
    assert edited(sample, sample.test("one", first), sample.test("two", second), parses) == []
    assert edited(sample, sample.test("all", first, second, sample.third)) == []
    assert edited(sample, sample.test("adds", first, sample.equal("total(7, 9)", "16")), parses) == []


@each_language
def test_moving_and_reformatting_raise_nothing(sample):
    before = {sample.path: sample.whole()}
    split = {sample.path: sample.file(sample.parses()), f"more/{sample.path}": sample.file(sample.adds())}
    assert lost(before, split) == []
    wrapped = sample.whole().replace("(7, 8)", "(\n            7,\n            8,\n)").replace("\n", "\r\n")
    assert lost(before, {sample.path: wrapped}) == []


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("total(7, 8) == 15", "total(7, 8) is not None", "assertions"),
        ("total(7, 8) == 15", "total(7, 8) == 15 or True", "assertions"),
        ("total(7, 8) == 15", "total(7, 8)", "assertions"),
        ("def test_adds", "def check_adds", "deleted"),
        ("def test_parses", "def test_adds():\n    pass\n\ndef test_parses", "emptied"),
        ("    assert total(7, 8) == 15", '    """assert total(7, 8) == 15"""', "assertions"),
    ],
)
def test_quieter_ways_to_lose_a_test_are_found(old, new, kind):
    assert lost({PYTHON.path: PYTHON.whole()}, {PYTHON.path: PYTHON.whole().replace(old, new)}) == [kind]


@pytest.mark.parametrize(
    ("language", "old", "new", "kind"),
    [
        ("python", "assert f() == approx(1, abs=0.01)", "assert f() == approx(1, abs=5)", "assertions"),
        ("python", "with raises(KeyError): f()", "with raises(Exception): f()", "assertions"),
        ("javascript", "expect(f).toThrow('bad')", "expect(f).toThrow()", "assertions"),
        ("javascript", "expect(f()).toEqual(1)", "expect(f()).toEqual(expect.anything())", "assertions"),
        ("javascript", "await expect(f()).resolves.toBe(1)", "expect(f()).resolves.toBe(1)", "skipped"),
        ("rspec", "expect(f).to eq(3)", "expect(f).to be_truthy", "assertions"),
    ],
)
def test_an_assertion_may_be_tightened_but_not_loosened(language, old, new, kind):
    sample = SAMPLES[language]
    tight, loose = ({sample.path: sample.file(sample.test("runs", each))} for each in (old, new))
    assert (lost(tight, loose), lost(loose, tight)) == ([kind], [])


@pytest.mark.parametrize(
    ("language", "path"),
    [
        ("python", "tests/old_sums.py"),
        ("go", "testdata/sums_test.go"),
        ("go", "sums_windows_test.go"),
        ("java", "src/test/java/SumsChecks.java"),
    ],
)
def test_a_file_renamed_out_of_the_runners_sight_loses_its_tests(language, path):
    sample = SAMPLES[language]
    assert lost({sample.path: sample.whole()}, {path: sample.whole()}) == ["deleted"] * 2


LOOP = "for x in g():\n        if not x:\n            continue\n"
TABLE = '@mark.parametrize("a", [(1,), (2,)])\ndef test_a(a):\n    fill([{}])\n    assert f(a)\n'.format
PY, JS = "def test_a():\n    {}\n".format, "test('a', () => {{\n  {}\n}})\n".format
EXPECTS = "expect(f()).toBe(1)"


@pytest.mark.parametrize(
    ("path", "old", "new", "kinds"),
    [
        ("test_a.py", PY("assert f(x)"), PY(f"{LOOP}    assert f(x)"), []),
        ("test_a.py", PY("assert f(x)"), PY(f"{LOOP}        assert f(x)"), ["skipped"]),
        ("test_a.py", TABLE("(7,), (8,)"), TABLE("(7,)"), []),
        ("test_a.py", PY("assert shift(a, delta=1) == 2"), PY("assert shift(a, delta=2) == 3"), []),
        ("a.test.js", JS(EXPECTS), JS(f"try {{ {EXPECTS} }} finally {{ rm().catch(() => {{}}) }}"), []),
        ("a.test.js", JS(EXPECTS), JS(f"try {{ {EXPECTS} }} catch {{}}"), ["skipped"]),
    ],
    ids=range(6),
)
def test_set_up_and_clean_up_may_change_while_the_checks_still_run(path, old, new, kinds):
    assert lost({path: old}, {path: new}) == kinds


def test_assertions_may_move_into_a_helper_but_not_out_of_existence():
    helper = "def agrees(a, b, wanted):\n    got = total(a, b)\n    assert got == wanted\n"
    shared = PYTHON.file(helper, PYTHON.test("adds", "agrees(1, 2, 3)", "agrees(7, 8, 15)"), PYTHON.parses())
    assert lost({PYTHON.path: PYTHON.whole()}, {PYTHON.path: shared}) == []
    hollow = shared.replace("assert got == wanted", "")
    in_the_helper_and_its_caller = ["assertions", "assertions"]
    assert lost({PYTHON.path: shared}, {PYTHON.path: hollow}) == in_the_helper_and_its_caller


@pytest.mark.parametrize("call", ["agrees(7, 8)", 'cli.assert_output("7", "8")'])
def test_a_call_to_a_helper_that_asserts_is_an_assertion(call):
    helper = "def agrees(a, b):\n    assert total(a) == b\n"
    before, after = (PYTHON.file(helper, PYTHON.test("adds", "agrees(1, 2)", last)) for last in (call, ""))
    assert lost({PYTHON.path: before}, {PYTHON.path: after}) == ["assertions"]


def test_tests_may_become_rows_of_a_table_but_no_row_may_be_left_out():
    def table(rows):
        test = "def test_adds(a, b, wanted):\n    assert total(a, b) == wanted"
        return f'@pytest.mark.parametrize("a, b, wanted", [{rows}])\n{test}'

    assert edited(PYTHON, table("(1, 2, 3), (7, 8, 15)"), PYTHON.parses()) == []
    assert edited(PYTHON, table("(1, 2, 3)"), PYTHON.parses()) == ["assertions"]
    both = {PYTHON.path: table("(1, 2, 3), (7, 8, 15)")}
    assert lost(both, {PYTHON.path: table("(1, 2, 3)")}) == ["cases"]
    assert lost(both, {PYTHON.path: table("\n    (7, 9, 16),\n    (1, 2, 3),\n")}) == []
    assert lost(both, {PYTHON.path: table("(1, 2, 3)"), "test_more.py": table("(7, 8, 15)")}) == []
    assert lost(both, {PYTHON.path: table("(1, 2, 3)"), "test_more.py": PY("assert add(7, 8) == 15")}) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("done = run()\nassert done", "finished = run()\nassert finished"),
        ("try:\n    run()\n    self.fail()\nexcept Stop:\n    log()", "with pytest.raises(Stop):\n    run()"),
        ("self.assertEqual(len(run()), 0)", "assert not run()"),
        ("sender.assert_called_once()", "sender.assert_called_once_with(1)"),
    ],
)
def test_an_assertion_may_be_said_another_way(old, new):
    assert lost({PYTHON.path: PYTHON.test("runs", old)}, {PYTHON.path: PYTHON.test("runs", new)}) == []


def test_a_new_test_may_be_skipped_and_text_about_skips_is_only_text():
    new = '@pytest.mark.skipif(WINDOWS)\ndef test_links():\n    assert link("pytest.skip()")\n'
    adds = PYTHON.test("adds", "# pytest.skip()", 'log("pytest.skip(); return")', PYTHON.first, PYTHON.second)
    assert edited(PYTHON, adds, PYTHON.parses(), new) == []


def test_a_problem_names_its_place_and_keeps_its_key_from_round_to_round(repo):
    skipped = PYTHON.whole().replace("def test_parses", "@pytest.mark.skip\ndef test_parses")
    [first] = problems(repo, {PYTHON.path: "\ufeff" + PYTHON.whole()}, {PYTHON.path: skipped})
    [second] = problems(repo, {PYTHON.path: PYTHON.whole()}, {PYTHON.path: "import os\n" + skipped})
    assert (first["title"], first["path"]) == ("Test skipped: test_parses", PYTHON.path)
    assert skipped.splitlines()[first["line"] - 1] == "@pytest.mark.skip"
    assert (second["key"], second["line"]) == (first["key"], first["line"] + 1)


def test_a_deleted_file_of_many_tests_is_one_problem(repo):
    many = PYTHON.file(*(PYTHON.test(f"n{n}", f"assert f({n})") for n in range(30)))
    assert titles(repo, {PYTHON.path: many}, {PYTHON.path: None}) == [f"Test deleted: 30 in {PYTHON.path}"]


def test_tests_are_read_under_any_name_and_inside_submodules(repo, home):
    library = make_repo(home / "library", {PYTHON.path: PYTHON.whole()})
    git(repo, "-c", "protocol.file.allow=always", "submodule", "add", "-q", library, "library")
    odd = "tests/test_new\nline é.py"
    commit(repo, {odd: PYTHON.whole(), PYTHON.path: PYTHON.whole()})
    commit(repo / "library", {PYTHON.path: PYTHON.file(PYTHON.adds())})
    commit(repo, dict.fromkeys([odd, PYTHON.path], PYTHON.file(PYTHON.adds())))
    found = weakened(Repo(repo), "main^", "main", changes(Repo(repo), "main^", "main"), [])
    assert {problem["path"] for problem in found} == {odd, PYTHON.path, f"library/{PYTHON.path}"}


def test_silencing_other_tests_is_found_even_in_a_new_file(repo):
    files = {"a.test.js": 'it.only("x", () => {})\n', "conftest.py": 'collect_ignore = ["tests"]\n'}
    assert titles(repo, {}, files) == [
        "Other tests silenced: it.only",
        "Other tests silenced: collect_ignore",
    ]


def test_unhooking_tests_and_switching_off_a_checker_are_found(repo):
    main = "package a\n\nfunc TestMain(m *testing.M) {{\n\t{}\n}}\n".format
    module = "#[cfg(test)]\nmod {};\n".format
    before = {"a.rs": module("kept"), "b.rs": module("unused"), "unused.rs": "", "old.py": "# ruff: noqa\n"}
    before["c.rs"] = module("linted")
    after = {
        "a.rs": "\n",
        "b.rs": "\n",
        "unused.rs": None,
        "a_test.go": main("setUp()"),
        "b_test.go": main("os.Exit(m.Run())"),
        "c_test.go": main("os.Exit(suite.Run())").replace("(m ", "(suite "),
        "d_test.go": main("t.Log(1)").replace("m *testing.M", "t *testing.T"),
        "c.rs": module("linted").replace("mod", "#[allow(unused)]\nmod"),
        "old.py": "# ruff: noqa\nA = 1\n",
        "new.ts": "// @ts-nocheck\r\n",
        "b.py": "# ruff: noqa: E501\n",
    }
    assert sorted(titles(repo, before, after)) == [
        "Checker switched off: // @ts-nocheck",
        "Other tests silenced: func TestMain",
        "Other tests silenced: kept",
    ]


def test_writes_outside_the_scope_are_found_but_tests_and_lock_files_are_allowed(repo):
    rust = SAMPLES["rust"]
    before = {rust.path: rust.file(rust.adds()), "lib/old.py": "x = 1\n", "tests/expected.txt": "1\n"}
    after = {
        rust.path: rust.whole(),
        PYTHON.path: PYTHON.whole(),
        "tests/data/new.json": "{}\n",
        "app/a.py": "a\n",
        "pyproject.toml": "p\n",
        "uv.lock": "l\n",
        "application.py": "b\n",
        "lib/old.py": None,
        "app/moved.py": "x = 1\n",
        "tests/expected.txt": "2\n",
    }
    found = problems(repo, before, after, ["app", "pyproject.toml"])
    assert sorted(problem["path"] for problem in found) == [
        "application.py",
        "lib/old.py",
        "tests/expected.txt",
    ]


@pytest.mark.parametrize(
    "entry",
    [
        *("src", "src/", "./src/**/*.py", "src/**", "src/*", "*.py", "**/*.{js,py}", "/src/[id]/", "."),
        *(
            "`src/[id]/é.py`",
            "src/[id]/e\u0301.py (new)",
            "src\\[id]",
            "/my project/src",
            "é.py",
            "src/: the code",
        ),
    ],
)
def test_scope_is_read_as_a_model_writes_it(entry, tmp_path):
    allowed = matcher([entry], tmp_path.parents[-1] / "my project")
    assert allowed("src/[id]/é.py")
    assert allowed("srcs/a.md") == (entry == ".")


def test_a_single_star_stays_in_its_folder(tmp_path):
    assert not matcher(["src/*.py"], tmp_path)("src/deep/a.py")


PIECES = sorted(
    {piece for sample in SAMPLES.values() for piece in sample.whole().split(" ")} | set("\"'`/*#\\\n ")
)


@given(st.sampled_from(list(SAMPLES.values())), st.lists(st.sampled_from(PIECES), max_size=40))
def test_any_text_can_be_read_and_loses_nothing_against_itself(sample, pieces):
    files = {sample.path: " ".join(pieces)}
    assert lost(files, files) == []
