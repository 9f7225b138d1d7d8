"""This module lists the admin API's routes, each with its handler's docstring."""

from collections import defaultdict
from unittest.mock import Mock

from gateway.admin.app import api_routes
from gateway.admin.overview import Overview
from scripts.markdown import bullets, codes


def blocks() -> dict[str, str]:
    unused = Mock()
    routes: dict[str, list[str]] = defaultdict(list)
    for route in api_routes(unused, unused, unused, Overview(unused, unused, unused)):
        [method] = (route.methods or set()) - {"HEAD"}
        if not (text := getattr(route.endpoint, "func", route.endpoint).__doc__):
            raise ValueError(f"The handler of {method} {route.path} needs a docstring.")
        routes[text].append(f"{method} {route.path}")
    return {"admin-routes": bullets(f"{codes(names)}: {text}" for text, names in routes.items())}
