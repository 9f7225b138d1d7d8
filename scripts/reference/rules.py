"""This module lists the Prometheus alerts and the Sigma rules in deploy/."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from scripts.markdown import bullets, code, codes
from scripts.reference import ROOT


def blocks() -> dict[str, str]:
    [alerts] = _documents(ROOT / "deploy/prometheus/alerts.yml")
    names = (rule["alert"] for group in alerts["groups"] for rule in group["rules"])
    detections = sorted((ROOT / "deploy/sigma").glob("*.yml"))
    return {"alerts": f"The alerts are {codes(names)}.", "detections": bullets(map(_detection, detections))}


def _detection(path: Path) -> str:
    """A rule with no description only feeds a correlation."""
    titles = (f"{rule['title']}." for rule in _documents(path) if "description" in rule)
    return f"{code(path.stem)}: {' '.join(titles)}"


def _documents(path: Path) -> list[Any]:
    return list(YAML(typ="safe").load_all(path))
