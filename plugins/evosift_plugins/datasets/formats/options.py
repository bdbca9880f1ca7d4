"""The options that say how a file is written, which every reader of a file takes."""

import inspect
from collections.abc import Callable, Collection, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property, wraps
from typing import Annotated, Any, Literal

import numpy as np

from evosift import Range
from evosift_plugins.datasets.formats.values import MISSING, tidy

Column = str | int
Columns = Column | Sequence[Column] | None


@dataclass(frozen=True)
class Format:
    """How a file is written: the user's options, where None leaves a point to be guessed, and what a reader adds."""

    header: bool | None = None
    separator: str | None = None
    decimal: Literal["point", "comma", ".", ","] | None = None
    encoding: str | None = None
    missing: str | float | Sequence[str | float] | None = None
    skip_rows: Annotated[int, Range(0)] | None = None
    sheet: str | int | None = None
    variable: str | None = None
    _: KW_ONLY
    ragged: bool = False
    """Rows may differ in length."""
    expected: Collection[str] | None = None
    """The columns of the training file, when this is another one."""
    verbatim: Collection[Column] = ()
    """Columns whose numbers must keep their spelling."""
    transposed: bool = False
    """The file has a feature in each row."""

    @property
    def mark(self) -> str | None:
        """The decimal mark, if it was given."""
        return {"point": ".", "comma": ","}.get(self.decimal or "", self.decimal)

    @cached_property
    def asked_missing(self) -> tuple[str, ...]:
        """The user's marks of a missing value."""
        return tuple(dict.fromkeys(map(tidy, as_list(self.missing))))

    @cached_property
    def missing_marks(self) -> tuple[str, ...]:
        """The usual marks of a missing value, and the user's."""
        return tuple(dict.fromkeys([*MISSING, *self.asked_missing]))

    def for_new_rows(self, source: dict[str, Any]) -> Format:
        """Add what the training file, which `source` describes, tells about a file of new rows."""
        return replace(
            self,
            missing=[*source["missing"], *as_list(self.missing)],
            expected=source["columns"],
            verbatim=[*as_list(source["identifier"]), *source.get("categories", ())],
        )


def with_format_options[Rows](reader: Callable[..., Rows]) -> Callable[..., Rows]:
    """Replace a reader's last parameter, `form`, by the user's options of `Format`, in its signature too."""
    options = {
        name: field.replace(kind=field.KEYWORD_ONLY)
        for name, field in inspect.signature(Format).parameters.items()
        if field.kind is not field.KEYWORD_ONLY
    }

    @wraps(reader)
    def read(*layout: Any, **given: Any) -> Rows:
        form = Format(**{name: given.pop(name) for name in options if name in given})
        return reader(*layout, **given, form=form)

    signature = inspect.signature(reader)
    *own, _ = signature.parameters.values()
    parameters = [*own, *options.values()]
    read.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    read.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return read


def as_list(option: Any) -> list[Any]:
    """Return the values of an option that takes none, one or several."""
    return [] if option is None else [option] if np.isscalar(option) else list(option)
