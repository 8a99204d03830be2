import subprocess
import sys

import pytest

from graphcycle.workspace.syntax.inline_tests import with_tests_of, without_tests

CODE = b"//! Sums.\n#![allow(unused)]\n\npub fn add(a: u8) -> u8 { a } // One.\n"
TESTS = b"\n// Checks.\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { super::add(1); }\n}\n"


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_adding_tests_leaves_the_code_byte_for_byte(start, ending):
    code, tests = start + CODE.replace(b"\n", ending), TESTS.replace(b"\n", ending)
    assert without_tests("src/lib.rs", code + tests) == code
    assert with_tests_of("src/lib.rs", code + tests, code) == code
    assert with_tests_of("src/lib.rs", code + tests, code + tests) == code + tests
    assert with_tests_of("src/lib.rs", code, code + tests).split() == (code + tests).split()


@pytest.mark.parametrize(
    ("item", "is_test"),
    [
        ("#[test] fn a() {}", True),
        ('#[tokio::test(flavor = "multi_thread")]\n#[ignore] async fn a() {}', True),
        ('#[cfg(all(not(miri), feature = "x", test))] mod a;', True),
        ("/// Doc.\n#[derive(Debug)] #[cfg( test )] struct A;", True),
        ("mod a { #![cfg(test)] fn b() {} }", True),
        ("proptest! { #[test] fn a(b in 0..1) {} }", True),
        ("#[cfg(not(test))] fn a() {}", False),
        ("#[cfg(all(unix, not(test)))] fn a() {}", False),
        ('#[cfg(any(test, feature = "x"))] fn a() {}', False),
        ('#[cfg(feature = "test")] fn a() {}', False),
        ('const A: &str = "#[test] fn a() {}";', False),
        ("fn a() -> u8 { #[cfg(test)] return 1; 2 }", False),
    ],
)
def test_only_what_a_build_leaves_out_is_a_test(item, is_test):
    content = CODE + item.encode() + b"\n"
    assert without_tests("a.rs", content) == (CODE if is_test else content)


def test_tests_keep_their_scope_and_their_place():
    old = b"mod a { fn f() {} #[test] fn old() {} }\nimpl S { fn g() {} }\nmod b;\n"
    new = (
        b"mod a { fn f() { 1; } #[test] fn new() {} }\nimpl S { #[cfg(test)] fn h() {} fn g() { 2; } }\n"
        b"#[cfg(test)] #[macro_use] mod macros;\nmod b;\nmod c { fn i() {} #[test] fn j() {} }\n"
    )
    expected = (
        b"mod a { fn f() {} #[test] fn new() {} } impl S { #[cfg(test)] fn h() {} fn g() {} }"
        b" #[cfg(test)] #[macro_use] mod macros; mod b; mod c { #[test] fn j() {} }"
    )
    assert with_tests_of("a.rs", old, new).split() == expected.split()


def test_a_file_of_tests_alone_is_swapped_whole():
    old, new = b"#![cfg(test)]\nfn a() {}\n", b"#![cfg(test)]\nfn b() {}\n"
    assert without_tests("a.rs", old) == b""
    assert with_tests_of("a.rs", old, new).strip() == new.strip()


def test_other_languages_are_left_alone_and_load_no_parser():
    script = (
        "import sys; from graphcycle.workspace.syntax.inline_tests import *\n"
        "assert with_tests_of('a.py', b'1', b'2') == without_tests('a.py', b'1') == b'1'\n"
        "assert 'tree_sitter' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
