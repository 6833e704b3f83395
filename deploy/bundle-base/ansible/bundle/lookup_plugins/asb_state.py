"""lookup('asb_state', KEY[, default=VALUE][, binding=true]): a value saved by asb_set_state."""

from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase
from bundle_files import read_state


class LookupModule(LookupBase):
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **options: object) -> list[object]:
        values = []
        for key in terms:
            value = read_state(key, bool(options.get("binding")))
            if value is None and "default" not in options:
                raise AnsibleLookupError(f"no state is saved under {key}")
            values.append(options["default"] if value is None else value)
        return values
