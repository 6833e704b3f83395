"""Saves or removes a value for the later actions of this instance and its bindings, or of this binding alone."""

from typing import Any, ClassVar

from bundle_action import BundleAction
from bundle_files import remove_state, state_name, write_output


class ActionModule(BundleAction):
    ARGUMENTS: ClassVar = {
        "key": {"type": "str", "required": True},
        "value": {"type": "str"},
        "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
        "binding": {"type": "bool", "default": False},
    }

    def write(self, arguments: dict[str, Any]) -> None:
        name = state_name(arguments["key"], arguments["binding"])
        if arguments["state"] == "absent":
            remove_state(name)
        elif arguments["value"] is None:
            raise ValueError("value is required, unless state is absent")
        else:
            write_output(name, arguments["value"])
