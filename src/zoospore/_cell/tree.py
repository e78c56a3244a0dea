"""The tree of Cells and Parameters, and MindSpore's rules for naming the Parameters."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator
from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, Self, cast

from zoospore._cell.buffer import Buffer
from zoospore._cell.registry import Registry
from zoospore._core import staging
from zoospore._core.holder import Holder
from zoospore._eager.operators.math.elementwise import Operand
from zoospore._eager.operators.shape import writes
from zoospore._eager.tensor.parameter import UNNAMED, Parameter, ParameterTuple
from zoospore._eager.tensor.tensor import Tensor

if TYPE_CHECKING:
    from zoospore._cell.state import CellState


class CellTree:
    """Registers the Parameters and Cells that are assigned as attributes.

    They are kept in the instance's dict too, so reading one is an ordinary attribute lookup.
    """

    _scope: str | None = None
    _param_prefix = ""
    #: How many members of ParameterTuples this Cell has had to number.
    _unnamed = 0

    @staging.opaque
    def __init__(self, auto_prefix: bool = True) -> None:
        self._params: OrderedDict[str, Parameter | None] = OrderedDict()
        self._cells = Registry(self, {})
        self._auto_prefix = auto_prefix
        # What `update_parameters_name` last put before this Cell's names.
        self._name_prefix = ""

    @property
    def auto_prefix(self) -> bool:
        """Whether attaching a child renames its Parameters after the attribute."""
        return self._auto_prefix

    @property
    def cls_name(self) -> str:
        """The name of the class."""
        return type(self).__name__

    @property
    def param_prefix(self) -> str:
        """This Cell's path, as `update_cell_prefix` on a Cell above it found it."""
        return self._param_prefix

    def __init_subclass__(cls, **kwargs: object) -> None:
        super().__init_subclass__(**kwargs)
        # A slot would hide the Parameter or child of its name, which lies in the instance's dict.
        for name in [name for name, member in vars(cls).items() if isinstance(member, MemberDescriptorType)]:
            delattr(cls, name)

    def __getstate__(self) -> dict[str, object]:
        return vars(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for name in ("_params", "_cells"):
            vars(self)[name] = Registry(self, state[name])

    if not TYPE_CHECKING:  # It would hide misspelt attributes from the type checker.

        @staging.only_by_name
        def __getattr__(self, name: str) -> Any:
            """Programs call this by name to fetch a child. Python calls it only after a lookup has failed."""
            if name != "_cells" and name in getattr(self, "_cells", ()):
                return self._cells[name]
            return object.__getattribute__(self, name)

    @staging.opaque
    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if name in ("_params", "_cells"):
            for former in own.get(name, ()):
                own.pop(former, None)
            own.update(value)
            value = Registry(self, value)
        elif "_cells" not in own:
            if isinstance(value, Parameter | ParameterTuple | CellTree):
                raise AttributeError(
                    f"{type(self).__name__} must call super().__init__() before it sets {name!r}."
                )
        elif isinstance(value, Parameter):
            self.insert_param_to_cell(name, value)
            return
        elif isinstance(value, CellTree):
            self._attach(name, value, name + ".")
            return
        elif isinstance(value, ParameterTuple):
            self._register_members(value)
        elif (parameter := self._params.get(name)) is not None and isinstance(value, Tensor):
            parameter.set_data(value)
            return
        elif parameter is not None and isinstance(value, int | float | Holder):
            writes.assign(parameter, cast(Operand, value))
            return
        elif name in self._params or name in self._cells:
            registry = self._params if name in self._params else self._cells
            if value is not None and registry[name] is not None:
                kind = "Parameter" if name in self._params else "Cell"
                raise TypeError(f"{name!r} is a {kind}, so it cannot be set to {type(value).__name__}.")
            del registry[name]
        elif isinstance(value, Buffer):
            cast("CellState", self).register_buffer(name, value, value.persistent)
        object.__setattr__(self, name, value)

    @staging.opaque
    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        self._params.pop(name, None)
        self._cells.pop(name, None)

    def _register_members(self, members: ParameterTuple) -> None:
        for member in members:
            while member.name == UNNAMED:
                self._unnamed += 1
                if (name := f"{UNNAMED}${self._unnamed}") not in self._params:
                    member.name = name
            if member.name not in self._params:
                # A member's name may equal an attribute's, which it must not replace.
                OrderedDict.__setitem__(self._params, member.name, member)
            elif self._params[member.name] is not member:
                raise ValueError(f"Two Parameters are named {member.name!r}. Give each a name of its own.")

    def _attach(self, name: str, child: CellTree, prefix: str) -> None:
        if name in self._params:
            raise TypeError(f"{name!r} is a Parameter, so it cannot be set to a Cell.")
        self._cells[name] = child
        if self._auto_prefix:
            child.update_parameters_name(prefix)

    def insert_child_to_cell(self, child_name: str, child_cell: CellTree | None) -> None:
        """Registers a child and names its Parameters after it."""
        if not isinstance(child_name, str) or not child_name or "." in child_name:
            raise KeyError(
                f"The name of a child must be a non-empty str without '.', but got {child_name!r}."
            )
        if child_name in vars(self) and child_name not in self._cells:
            raise KeyError(f"{type(self).__name__} already has an attribute {child_name!r}.")
        if child_cell is None:
            self._cells[child_name] = None
        elif isinstance(child_cell, CellTree):
            self._attach(child_name, child_cell, f"{self._name_prefix}{child_name}.")
        else:
            raise TypeError(f"A child must be a Cell, but got {type(child_cell).__name__}.")

    def insert_param_to_cell(
        self, param_name: str, param: Parameter | None, check_name_contain_dot: bool = True
    ) -> None:
        """Registers a Parameter; one without a name gets `param_name`."""
        if not param_name or (check_name_contain_dot and "." in param_name):
            raise KeyError(
                f"The name of a Parameter must be non-empty and without '.', but got {param_name!r}."
            )
        if param_name in self._cells or not (param is None or isinstance(param, Parameter)):
            raise TypeError(f"{param_name!r} cannot be set to {type(param).__name__}.")
        if param is not None and param.name == UNNAMED:
            param.name = param_name
        self._params[param_name] = param

    def get_sub_cell(self, target: str) -> Any:
        """The Cell at a dotted path; this one for ""."""
        cell = self
        for name in target.split(".") if target else ():
            if cell._cells.get(name) is None:
                raise AttributeError(f"{type(cell).__name__} has no child {name!r}.")
            cell = cell._cells[name]
        return cell

    def update_cell_prefix(self) -> None:
        """Sets the `param_prefix` of each Cell below to its path."""
        for path, cell in self.cells_and_names():
            cell._param_prefix = path

    def generate_scope(self) -> None:
        """Gives each Cell below a scope such as "Default/fc-Dense"."""
        for name, child in self.name_cells().items():
            child._scope = f"{self._scope or 'Default'}/{name}-{type(child).__name__}"
            child.generate_scope()

    def get_scope(self) -> str | None:
        """The scope that `generate_scope` gave this Cell."""
        return self._scope

    def name_cells(self) -> OrderedDict[str, Any]:
        """The distinct direct children, by name."""
        first: dict[int, tuple[str, Any]] = {}
        for name, child in self._cells.items():
            if child is not None:
                first.setdefault(id(child), (name, child))
        return OrderedDict(first.values())

    def cells(self) -> Any:
        """The distinct direct children."""
        return self.name_cells().values()

    def cells_and_names(
        self, cells: set[Any] | None = None, name_prefix: str = ""
    ) -> Iterator[tuple[str, Any]]:
        """This Cell and all below it, each once, with parents before their children.

        Args:
            cells: a set of Cells to skip, with all below them. Those that are given are added to it.
            name_prefix: this Cell's path.

        Returns:
            An iterator of `(path, cell)`.

        Examples:
            >>> [(path, cell.cls_name) for path, cell in nn.SequentialCell(nn.ReLU()).cells_and_names()]
            [('', 'SequentialCell'), ('0', 'ReLU')]
        """
        seen = set() if cells is None else cells
        # Nested generators would hand each Cell up through all those above it.
        pending = [(name_prefix, self)]
        while pending:
            path, cell = pending.pop()
            if cell is not None and cell not in seen:
                seen.add(cell)
                yield path, cell
                pending += [(f"{path}.{name}" if path else name, c) for name, c in cell._cells.items()][::-1]

    def parameters_and_names(
        self, name_prefix: str = "", expand: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each Parameter once, with its attribute path; a Cell's own come before its children's.

        Args:
            name_prefix: this Cell's path.
            expand: whether those of the Cells below count too.

        Returns:
            An iterator of `(path, parameter)`.

        Examples:
            >>> [(path, each.shape) for path, each in nn.Dense(3, 2).parameters_and_names("head")]
            [('head.weight', (2, 3)), ('head.bias', (2,))]
        """
        seen: set[int] = set()
        for path, cell in self.cells_and_names(name_prefix=name_prefix) if expand else [(name_prefix, self)]:
            for name, parameter in cell._params.items():
                if parameter is not None and id(parameter) not in seen:
                    seen.add(id(parameter))
                    yield f"{path}.{name}" if path else name, parameter

    def get_parameters(self, expand: bool = True) -> Iterator[Parameter]:
        """An iterator of all Parameters, trained or not, each once.

        Args:
            expand: whether those of the Cells below count too.

        Examples:
            >>> sum(each.size for each in nn.Dense(3, 2).get_parameters())
            8
        """
        return (parameter for _, parameter in self.parameters_and_names(expand=expand))

    def trainable_params(self, recurse: bool = True) -> list[Parameter]:
        """A list of the Parameters whose `requires_grad` is true, as an optimizer takes it.

        Args:
            recurse: whether those of the Cells below count too.

        Examples:
            >>> layer = nn.Dense(3, 2)
            >>> layer.weight.requires_grad = False
            >>> [each.name for each in layer.trainable_params()]
            ['bias']
        """
        return [parameter for parameter in self.get_parameters(recurse) if parameter.requires_grad]

    def untrainable_params(self, recurse: bool = True) -> list[Parameter]:
        """The Parameters that require none."""
        return [parameter for parameter in self.get_parameters(recurse) if not parameter.requires_grad]

    def parameters_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter]:
        """The Parameters by their `name`, which checkpoints use and which can differ from the attribute path.

        Args:
            recurse: whether those of the Cells below count too.

        Examples:
            >>> layer = nn.BatchNorm2d(3)
            >>> list(layer.parameters_dict())
            ['mean', 'variance', 'gamma', 'beta']
            >>> layer.parameters_dict()["mean"] is layer.moving_mean
            True
        """
        return OrderedDict((parameter.name, parameter) for parameter in self.get_parameters(recurse))

    def parameters_broadcast_dict(self, recurse: bool = True) -> OrderedDict[str, Parameter] | None:
        """The Parameters that every rank holds whole, by name; None if there are none."""
        whole = [(p.name, p) for p in self.get_parameters(recurse) if not p.layerwise_parallel]
        return OrderedDict(whole) or None

    def check_names(self) -> None:
        """Raises ValueError if two Parameters have one name."""
        paths: dict[str, str] = {}
        for path, parameter in self.parameters_and_names():
            if paths.setdefault(parameter.name, path) != path:
                raise ValueError(f"{paths[parameter.name]} and {path} are both named {parameter.name!r}.")

    @staging.opaque
    def update_parameters_name(self, prefix: str = "", recurse: bool = True) -> None:
        """Names each Parameter `prefix` plus its attribute path."""
        for path, parameter in self.parameters_and_names(expand=recurse):
            parameter.name = prefix + path
        for path, cell in self.cells_and_names() if recurse else [("", self)]:
            vars(cell)["_name_prefix"] = f"{prefix}{path}." if path else prefix

    def apply(self, fn: Callable[[Any], object]) -> Self:
        """Calls a function on every Cell of the tree, children first.

        Args:
            fn: gets a Cell. Its result is not used.

        Returns:
            This Cell.

        Examples:
            >>> net = nn.SequentialCell(nn.ReLU()).apply(lambda cell: print(cell.cls_name))
            ReLU
            SequentialCell
        """
        for child in self.cells():
            child.apply(fn)
        fn(self)
        return self

    def extend_repr(self) -> str:
        """What `repr` shows of this Cell's own settings."""
        return ""

    def __repr__(self) -> str:
        children = [f"({name}): {child!r}" for name, child in self._cells.items()]
        body = self.extend_repr()
        if children:
            body = "".join(f"\n{line}" for line in [body, *children] if line).replace("\n", "\n  ") + "\n"
        return f"{type(self).__name__}({body})"
