"""Reads a field's description from the docstring under it.

pydantic can do that itself, but it does so as each model is defined, which would slow every start of the gateway.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise

from pydantic import BaseModel


def description(model: type[BaseModel], name: str) -> str | None:
    if given := model.model_fields[name].description:
        return given
    owner = next(base for base in model.__mro__ if name in inspect.get_annotations(base))
    return _docstrings(owner).get(name)


@cache
def _docstrings(model: type) -> dict[str, str]:
    found = {}
    [definition] = ast.parse(inspect.getsource(model)).body
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = inspect.cleandoc(text)
    return found
