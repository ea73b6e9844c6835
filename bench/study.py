"""Long experiments that can be stopped and run again.

Each finished measurement is a small JSON file in results/, and each fit keeps a
checkpoint. Delete a file to measure it again. A quick run keeps nothing.
"""

import argparse
import json
import re
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from common import RESULTS

from fastrbm._resources import max_threads


class Study:
    def __init__(self, name: str, arguments: argparse.Namespace) -> None:
        self.quick = arguments.quick or arguments.data is None
        self.results, self.models = RESULTS / name, RESULTS.parents[1] / "build" / "models" / name
        if self.quick:
            self.scratch = tempfile.TemporaryDirectory()
            self.results = self.models = Path(self.scratch.name)
        for folder in self.results, self.models:
            folder.mkdir(parents=True, exist_ok=True)

    @staticmethod
    def _stem(key: str) -> str:
        return re.sub(r"[^\w.]+", "-", key.lower())

    def measure(self, key: str, compute: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        path = self.results / f"{self._stem(key)}.json"
        if not path.exists():
            start = time.process_time()
            result = compute()
            result |= {
                "cpu seconds": round(time.process_time() - start),
                "threads": max_threads(None),
            }
            path.write_text(json.dumps(result) + "\n")
        return json.loads(path.read_text())

    def fit(self, key: str, model: Any, *data: Any, **options: Any) -> Any:
        return model.fit(*data, checkpoint=self.models / f"{self._stem(key)}.rbm", **options)

    def figure(self, name: str, draw: Callable[[], Any]) -> None:
        """`draw` returns Matplotlib axes."""
        path = self.results / f"{name}.png"
        if not path.exists():
            draw().figure.savefig(path, dpi=80)
