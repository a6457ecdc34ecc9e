"""Type checkers ignore an installed lone module, so the wheel holds it as a package with a `py.typed` marker."""

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class TypedPackage(BuildHookInterface):
    def initialize(self, version, build_data):
        if version != "editable":  # an editable install must import the module itself, not a copy
            build_data["force_include"] = {
                "agreement.py": "agreement/__init__.py",
                ".ci/wheel/__main__.py": "agreement/__main__.py",
                ".ci/wheel/py.typed": "agreement/py.typed",
            }
