"""The module's shape, its docstring examples, and the README's commands."""

import ast
import bisect
import doctest
import os
import re
import shutil
import symtable
import sys
import unittest

import agreement

from .support import EXAMPLES, MODULE, ROOT, Case

SOURCE = MODULE.read_text(encoding="utf-8")
README = (ROOT / "README.md").read_text(encoding="utf-8")


def defined_names(statement):
    if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
        return [statement.name]
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", ast.Pass())]
    return [node.id for target in targets for node in ast.walk(target) if isinstance(node, ast.Name)]


def global_names(scope):
    own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global() and symbol.is_referenced()}
    return own.union(*map(global_names, scope.get_children()))


class Module(unittest.TestCase):
    def test_each_section_uses_only_those_above_it(self):
        banners = [n for n, line in enumerate(SOURCE.splitlines(), 1) if re.match(r"# \d+\. ", line)]
        statements = [(bisect.bisect(banners, node.lineno), node) for node in ast.parse(SOURCE).body]
        homes = {name: section for section, node in statements for name in defined_names(node)}
        for section, node in statements:
            used = global_names(symtable.symtable(ast.unparse(node), "section", "exec"))
            self.assertEqual({name for name in used if homes.get(name, 0) > section}, set(), f"line {node.lineno}")
        self.assertEqual(len(banners), len(re.findall(r"\d+\. [A-Z]", agreement.__doc__)))

    def test_nothing_private_is_unused(self):
        tree = ast.parse(SOURCE)
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
        names = {name for node in tree.body for name in defined_names(node)} - {"__all__"}
        self.assertEqual(names - used - set(agreement.__all__), set())

    @unittest.skipUnless(hasattr(sys, "stdlib_module_names"), "needs Python 3.10")
    def test_only_the_standard_library(self):
        imports = [node for node in ast.walk(ast.parse(SOURCE)) if isinstance(node, (ast.Import, ast.ImportFrom))]
        names = {getattr(node, "module", node.names[0].name).partition(".")[0] for node in imports}
        self.assertLessEqual(names, sys.stdlib_module_names)

    def test_docstring_examples(self):
        failed, tried = doctest.testmod(agreement)
        self.assertEqual((failed, tried > 10), (0, True))


class Readme(Case):
    def test_commands_print_what_it_shows(self):
        """A line of three dots stands for any lines."""
        shutil.copytree(EXAMPLES, "tests/examples")
        shutil.copytree(ROOT / "tests/fixtures", "tests/fixtures")
        os.chdir("tests/examples")
        sessions = re.findall(
            r"^\$ (?:agreement|python3 agreement\.py) (.*)\n((?:(?!\$ |```).*\n)*)", README, re.MULTILINE
        )
        self.assertEqual({line.split()[0] for line, _ in sessions}, set(agreement._COMMANDS))
        for line, shown in sessions:
            pattern = "".join("(?:.*\n)*" if text == "..." else re.escape(text) + "\n" for text in shown.splitlines())
            outcome = self.command(line)
            self.assertRegex(outcome.err + outcome.out, rf"\A{pattern}\Z")

    def test_python_examples(self):
        examples = doctest.DocTestParser().get_doctest(README.replace("```", ""), {}, "README", None, 0)
        failed, tried = doctest.DocTestRunner().run(examples)
        self.assertEqual((failed, tried > 3), (0, True))

    def test_every_flag_and_function_it_names_exists(self):
        flags = "".join(self.command(f"{name} --help").out for name in ["", *agreement._COMMANDS])
        foreign = {"--log", "--body-file"}
        self.assertEqual(
            {flag for flag in re.findall(r"(?<![\w-])--[a-z][a-z-]*", README) if flag not in flags} - foreign, set()
        )
        self.assertLessEqual(set(re.findall(r"`(\w+)\(", README)), set(agreement.__all__))
