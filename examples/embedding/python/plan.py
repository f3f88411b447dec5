"""Plans Kubernetes objects with a policy, in Python.

Usage: python plan.py GATEWAY.wasm OBJECTS.json [SETTINGS_JSON]
"""

import sys
import time
from pathlib import Path
from types import SimpleNamespace

from wasmtime import Config, Engine, Store
from wasmtime.component import Component, Linker


def plan(gateway: str, objects: str, settings: str = "{}") -> None:
    config = Config()
    config.cache = True
    engine = Engine(config)
    component = Component.from_file(engine, gateway)

    linker = Linker(engine)
    with linker.root() as root, root.add_instance("bayplan:policy/log@1.0.0") as log:
        log.add_func("log", lambda _store, level, message: print(f"{level}: {message}", file=sys.stderr))

    store = Store(engine)
    instance = linker.instantiate(store, component)
    interface = instance.get_export_index(store, "bayplan:gateway/json@1.0.0")
    index = instance.get_export_index(store, "plan", interface)
    function = None if index is None else instance.get_func(store, index)
    if function is None:
        sys.exit(f"error: {gateway} does not export bayplan:gateway/json")

    call = SimpleNamespace(now=time.time_ns() // 1_000_000, settings=settings)
    result = function(store, call, Path(objects).read_text(encoding="utf-8"))
    if result.tag == "err":
        sys.exit(f"error: {result.payload}")
    print(result.payload)


if __name__ == "__main__":
    if len(sys.argv) not in (3, 4):
        sys.exit(__doc__)
    plan(*sys.argv[1:])
