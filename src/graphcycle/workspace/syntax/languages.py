"""The languages that can be parsed. A new one is a grammar wheel and a row here.

Each row's tree-sitter query names these parts:

    @statement   can be dropped; declarations that a compiler would miss are left out
    @needed      a statement that the compiler would miss after all
    @condition   can be negated
    @inert       no test could notice it: comments, imports and types
    @literal     white space inside it counts
    @indented    white space before it counts
"""

from typing import NamedTuple


class Language(NamedTuple):
    suffixes: tuple[str, ...]
    grammar: str
    """The wheel's module, and its function that returns the grammar."""
    query: str
    empty_statement: bytes = b";"
    negation: bytes = b"(!(%s))"


PYTHON = Language(
    (".py",),
    "tree_sitter_python:language",
    """
    [(expression_statement) (return_statement) (raise_statement) (assert_statement) (delete_statement)
     (break_statement) (continue_statement)] @statement
    [(if_statement condition: (_) @condition) (elif_clause condition: (_) @condition)
     (while_statement condition: (_) @condition)]
    (if_clause (expression) @condition)
    (conditional_expression "if" . (expression) @condition)
    [(comment) (import_statement) (import_from_statement) (future_import_statement) (pass_statement)
     (type_alias_statement) (type)] @inert
    (expression_statement . [(string) (concatenated_string) (ellipsis) (assignment !right)] .) @inert
    [(typed_parameter ":" @inert) (typed_default_parameter ":" @inert) (assignment ":" @inert) "->" @inert]
    ((if_statement condition: (_) @_if !alternative) @inert (#match? @_if "^(\\\\w+[.])?TYPE_CHECKING$"))
    (string) @literal
    (block (_) @indented)
    """,
    empty_statement=b"pass",
    negation=b"(not (%s))",
)

_BRANCHES = """
    [(if_statement condition: (_) @condition) (while_statement condition: (_) @condition)
     (do_statement condition: (_) @condition)]
"""
_JAVASCRIPT = f"""
    {_BRANCHES}
    (ternary_expression condition: (_) @condition)
    (for_statement condition: (binary_expression) @condition)
    [(expression_statement) (return_statement) (throw_statement) (break_statement) (continue_statement)]
     @statement
    [(program (lexical_declaration) @statement) (statement_block (lexical_declaration) @statement)]
    [(comment) (import_statement) (empty_statement) (expression_statement (string))] @inert
    ((lexical_declaration (variable_declarator value: (call_expression function: (identifier) @_called)))
     @inert (#eq? @_called "require"))
    [(string) (template_string) (regex)] @literal
"""
_TYPESCRIPT = f"""
    {_JAVASCRIPT}
    [(type_alias_declaration) (interface_declaration) (ambient_declaration) (function_signature)
     (method_signature) (abstract_method_signature) (type_annotation) (type_parameters) (type_arguments)
     (accessibility_modifier) (public_field_definition !value !decorator) (export_statement "type")
     (export_statement [(type_alias_declaration) (interface_declaration) (ambient_declaration)
                        (function_signature)])] @inert
    [(as_expression "as" @inert _ @inert) (satisfies_expression "satisfies" @inert _ @inert)
     (non_null_expression "!" @inert)]
"""

GO = Language(
    (".go",),
    "tree_sitter_go:language",
    """
    (statement_list [(expression_statement) (assignment_statement) (inc_statement) (dec_statement)
                     (send_statement) (return_statement) (defer_statement) (go_statement) (break_statement)
                     (continue_statement)] @statement)
    (_ result: (_) body: (block (statement_list (return_statement) @needed)))
    [(if_statement condition: (_) @condition) (for_clause condition: (_) @condition)]
    (for_statement [(binary_expression) (unary_expression) (call_expression) (identifier)] @condition)
    (expression_switch_statement !value (expression_case value: (expression_list (_) @condition)))
    [(comment) (package_clause) (import_declaration) (type_declaration (type_alias))
     (type_declaration (type_spec type: (interface_type)))] @inert
    [(interpreted_string_literal) (raw_string_literal) (rune_literal)] @literal
    """,
    empty_statement=b"",
)

RUST = Language(
    (".rs",),
    "tree_sitter_rust:language",
    """
    (expression_statement ";") @statement
    ([(if_expression condition: (_) @condition) (while_expression condition: (_) @condition)
      (match_pattern condition: (_) @condition) (let_chain (_) @condition)]
     (#not-match? @condition "(^|&&)\\\\s*let\\\\s"))
    [(line_comment) (block_comment) (use_declaration) (extern_crate_declaration) (type_item)
     (function_signature_item) (mod_item !body)] @inert
    [(string_literal) (raw_string_literal) (char_literal)] @literal
    """,
)

JAVA = Language(
    (".java",),
    "tree_sitter_java:language",
    f"""
    {_BRANCHES}
    [(ternary_expression condition: (_) @condition) (for_statement condition: (_) @condition)]
    [(expression_statement) (return_statement) (throw_statement) (break_statement) (continue_statement)]
     @statement
    [(method_declaration body: (block (return_statement) @needed)) (switch_rule (_) @needed)]
    [(line_comment) (block_comment) (package_declaration) (import_declaration) (method_declaration !body)]
     @inert
    [(string_literal) (character_literal)] @literal
    """,
)

C_SHARP = Language(
    (".cs",),
    "tree_sitter_c_sharp:language",
    f"""
    {_BRANCHES}
    [(conditional_expression condition: (_) @condition) (for_statement condition: (_) @condition)]
    [(expression_statement) (return_statement) (throw_statement) (break_statement) (continue_statement)]
     @statement
    [(method_declaration body: (block (return_statement) @needed)) (switch_section (_) @needed .)]
    [(comment) (using_directive) (method_declaration !body)] @inert
    [(string_literal) (verbatim_string_literal) (raw_string_literal) (interpolated_string_expression)]
     @literal
    """,
)

PHP = Language(
    (".php",),
    "tree_sitter_php:language_php",
    f"""
    {_BRANCHES}
    [(else_if_clause condition: (_) @condition) (conditional_expression condition: (_) @condition body: (_))]
    [(expression_statement) (return_statement) (echo_statement) (break_statement) (continue_statement)]
     @statement
    [(comment) (namespace_use_declaration) (method_declaration !body)] @inert
    [(string) (encapsed_string) (heredoc) (nowdoc)] @literal
    """,
)

_RUBY_STATEMENT = "[(call) (assignment) (operator_assignment) (return) (yield) (break) (next)] @statement"
RUBY = Language(
    (".rb",),
    "tree_sitter_ruby:language",
    f"""
    [(program {_RUBY_STATEMENT}) (body_statement {_RUBY_STATEMENT}) (block_body {_RUBY_STATEMENT})
     (then {_RUBY_STATEMENT}) (else {_RUBY_STATEMENT}) (do {_RUBY_STATEMENT})]
    [(if_modifier body: (_) @statement) (unless_modifier body: (_) @statement)]
    (_ condition: (_) @condition)
    (comment) @inert
    ((call !receiver method: (identifier) @_called) @inert (#match? @_called "^require(_relative)?$"))
    [(string) (heredoc_body) (regex)] @literal
    """,
    empty_statement=b"nil",
)

LANGUAGES = (
    PYTHON,
    Language((".js", ".jsx", ".mjs", ".cjs"), "tree_sitter_javascript:language", _JAVASCRIPT),
    Language((".ts", ".mts", ".cts"), "tree_sitter_typescript:language_typescript", _TYPESCRIPT),
    Language((".tsx",), "tree_sitter_typescript:language_tsx", _TYPESCRIPT),
    GO,
    RUST,
    JAVA,
    C_SHARP,
    PHP,
    RUBY,
)


def language_of(path: str) -> Language | None:
    return next((language for language in LANGUAGES if path.lower().endswith(language.suffixes)), None)
