"""Finding a case's state by watching one eager forward, which is then undone.

The ops show which tensors it uses. The frames of the user's code show what they are called, and which
containers it stores results in.
"""

import collections
import contextlib
import gc
import itertools
import sys
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from harness.core.errors import UsageError
from harness.repro.state import OutsideTensors
from harness.repro.trees import named_tensors, tensors_in
from harness.run.compat.autograd import (
    around_each_backward,
    autograd_number,
    last_autograd_number,
    nodes_behind,
    saves_tensors,
)
from harness.run.compat.tensors import is_transformed
from harness.run.frames import is_users
from harness.run.state import Original, Snapshot, State, snapshots_of

_DEPTH = 4  # of attributes and items below a variable
_WIDTH = 200  # items of one container
# Only these can be put back without running anybody's code.
_PLAIN_CONTAINERS = (dict, list, collections.deque, collections.OrderedDict, collections.defaultdict)


def discover(
    fn: Any,
    inputs: Any,
    other_inputs: Any,
    namespace: Mapping[str, Any],
    call: Callable[[], object],
    meet: Callable[[object], None],
) -> State:
    """`call` runs `fn` on `inputs`. What `other_inputs` shares with those is not made afresh, so it is state too.

    So are the tensors in `namespace`, a case file's globals. `meet` is shown the state and the outputs.
    """
    watcher = _Watcher(meet)
    watcher.visit("", getattr(fn, "__self__", fn), ())
    again = {id(each) for each in tensors_in(other_inputs)}
    lasting = {name: each for name, each in named_tensors(inputs, "input").items() if id(each) in again}
    for tensor in lasting.values():
        watcher.remember(tensor)
    own_globals = {name: value for name, value in namespace.items() if isinstance(value, torch.Tensor)}
    for name, tensor in own_globals.items():
        watcher.visit(name, tensor, ())
        watcher.remember(tensor)
    try:
        with watcher.watching(tensors_in(inputs)):
            outputs = call()
        meet(outputs)
    finally:
        containers = watcher.undo()
    watcher.refuse_a_pending_backward(tensors_in(outputs))
    own_backward = watcher.has_used_up(tensors_in(outputs))
    del outputs
    state = watcher.state(fn, inputs, lasting, containers)
    state.own_backward, state.has_optimizer = own_backward, bool(watcher.of_optimizers)
    if not is_own(fn, state):
        names = {id(tensor): name for name, tensor in state.tensors().items()}
        as_in_a_repro = dict.fromkeys([*watcher.used, *own_globals.values()])
        state.order = [names[id(each)] for each in as_in_a_repro if id(each) in names]
    return state


class _Watcher:
    def __init__(self, on_state: Callable[[object], None]) -> None:
        self._on_state = on_state
        # Weak, so that what the call made for itself drops out when it ends.
        self._initial = WeakIdKeyDictionary()
        self.used = WeakIdKeyDictionary()
        self._names = WeakIdKeyDictionary()
        self._modules = WeakIdKeyDictionary()
        self._called = WeakIdKeyDictionary()
        self._tables: list[Snapshot] = []
        self._containers: dict[int, Snapshot] = {}
        self._new: list[Any] = []
        self._paths: dict[int, str] = {}  # of every module that has been met, and of those inside it
        self._looked_at: set[types.CodeType] = set()
        self._last_number_before = last_autograd_number()
        self._gradients = WeakIdKeyDictionary()  # the caller's, which are put aside meanwhile
        self._used_up: set[Any] = set()  # the autograd nodes that the case's own backward has run
        self.of_optimizers: set[int] = set()  # containers that are put back whatever changes in them

    @contextlib.contextmanager
    def watching(self, inputs: list[torch.Tensor]) -> Iterator[None]:
        before = sys.gettrace()
        with (
            torch.nn.modules.module.register_module_forward_pre_hook(self._on_module),
            register_optimizer_step_pre_hook(lambda optimizer, *_: self._meet_optimizer("optimizer", optimizer)),
            around_each_backward(self._on_backward),
        ):
            sys.settrace(self._on_call)
            try:
                with OutsideTensors(inputs, self._on_use):
                    yield
            finally:
                sys.settrace(before)

    def _on_use(self, tensor: torch.Tensor) -> None:
        self.used[tensor] = True
        self.remember(tensor)

    def remember(self, tensor: torch.Tensor) -> None:
        if tensor not in self._initial and not is_transformed(tensor):
            self._on_state(tensor)
            self._initial[tensor] = Original.of(tensor)
            if tensor.is_leaf and tensor.requires_grad:
                self._gradients[tensor], tensor.grad = tensor.grad, None

    @contextlib.contextmanager
    def _on_backward(self, outputs: list[torch.Tensor], retain_graph: bool) -> Iterator[None]:
        self.refuse_a_pending_backward(outputs)
        self._used_up.update(() if retain_graph else nodes_behind(outputs))
        yield

    def has_used_up(self, outputs: list[torch.Tensor]) -> bool:
        """Whether the case's own backward has left no output that another could start from."""
        nodes, used_up = nodes_behind(outputs), self._used_up
        self._used_up = set()
        shared = [node for node in nodes & used_up if not hasattr(node, "variable")]
        return bool(shared or (used_up and not nodes))

    def _meet_optimizer(self, name: str, optimizer: torch.optim.Optimizer) -> None:
        if id(optimizer.state) in self.of_optimizers or any(optimizer is each for each in self._new):
            return
        tables: dict[str, Any] = {name: vars(optimizer), f"{name}.state": optimizer.state}
        tables.update({f"{name}.param_groups[{at}]": group for at, group in enumerate(optimizer.param_groups)})
        for at, entry in enumerate(optimizer.state.values()):
            tables[f"{name}.state[{at}]"] = entry
            for key, tensor in named_tensors(entry, f"{name}.state[{at}]").items():
                self._names.setdefault(tensor, key)
        for path, table in tables.items():
            self.of_optimizers.add(id(table))
            self._hold(path, table)

    def _on_module(self, module: torch.nn.Module, _: Any) -> None:
        self._called[module] = True
        self._meet(type(module).__name__, module)

    def _on_call(self, frame: types.FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if not is_users(code.co_filename):
            return
        variables = dict(frame.f_locals)
        if code.co_name == "__init__" and "self" in variables:  # a new object has no past to go back to
            self._new.append(variables.pop("self"))
        if code not in self._looked_at:
            self._looked_at.add(code)
            self._hold("globals()", frame.f_globals)
            named = {name: frame.f_globals[name] for name in code.co_names if name in frame.f_globals}
            variables.update(named)
            with torch._C.DisableTorchFunction():  # inside a custom op, the ops that use these are not seen
                for tensor in filter(torch.is_tensor, named.values()):
                    self.remember(tensor)
        for name, value in variables.items():
            self.visit(name, value, code.co_names)

    def visit(self, name: str, value: Any, attributes: tuple[str, ...], depth: int = _DEPTH) -> None:
        """Of an object's attributes, only those that the code names can matter."""
        if isinstance(value, torch.Tensor):
            self._names.setdefault(value, name)
            return
        if isinstance(value, torch.optim.lr_scheduler.LRScheduler):
            self.of_optimizers.add(id(vars(value)))
            self._hold(name, vars(value))
            name, value = f"{name}.optimizer", value.optimizer
        if isinstance(value, torch.optim.Optimizer):
            return self._meet_optimizer(name, value)
        if isinstance(value, torch.nn.Module):
            self._meet(name, value)
            name = self._paths[id(value)]
        if not depth or value is torch:
            return
        if isinstance(value, dict | list | collections.deque | tuple):
            items = dict.items(value) if isinstance(value, dict) else enumerate(value)
            children = {f"{name}[{key!r}]": child for key, child in itertools.islice(items, _WIDTH)}
            container = value
        else:
            container = getattr(value, "__dict__", {})
            children = {f"{name}.{key}".lstrip("."): container[key] for key in attributes if key in container}
        if type(container) in _PLAIN_CONTAINERS and not isinstance(value, torch.nn.Module):
            self._hold(name, container)
        for path, child in children.items():
            self.visit(path, child, attributes, depth - 1)

    def _hold(self, name: str, container: Any) -> None:
        if id(container) not in self._containers:
            self._containers[id(container)] = Snapshot(name, container)

    def _meet(self, name: str, module: torch.nn.Module) -> None:
        if id(module) not in self._paths:
            self._on_state([each for each in module.parameters() if torch.nn.parameter.is_lazy(each)])
            self._paths.update({id(child): path for path, child in module.named_modules(prefix=name)})
            self._modules[module] = name
            self._tables += snapshots_of(module, name)

    def refuse_a_pending_backward(self, outputs: list[torch.Tensor]) -> None:
        for tensor in list(self.used):
            is_the_callers = tensor.grad_fn and autograd_number(tensor.grad_fn) <= self._last_number_before
            if is_the_callers and any(map(saves_tensors, nodes_behind([tensor]) & nodes_behind(outputs))):
                raise UsageError(
                    f"The case reads {self._names.get(tensor, 'a tensor')}, which is part of a graph that awaits its "
                    "backward. The harness's backward would use that graph up. Pass it as an input, or detach it."
                )

    def undo(self) -> dict[str, Any]:
        """Returns the containers that gained a tensor."""
        new = {id(vars(each)) for each in self._new if hasattr(each, "__dict__")}
        lasting = [each for identity, each in self._containers.items() if identity not in new]
        written = [each for each in lasting if each.new_tensors() or id(each.container) in self.of_optimizers]
        self._new.clear()
        for snapshot in (*written, *self._tables):
            snapshot.restore()
        for tensor, original in self._initial.items():
            original.put_back(tensor)
        for tensor, gradient in self._gradients.items():
            tensor.grad = gradient
        self._containers.clear()
        self._tables.clear()
        containers: dict[str, Any] = {}
        for snapshot in written:
            containers[_unused(snapshot.name, containers)] = snapshot.container
        return containers

    def state(self, fn: Any, inputs: Any, lasting: dict[str, torch.Tensor], containers: dict[str, Any]) -> State:
        fresh = {id(each) for each in tensors_in(inputs)} - {id(each) for each in lasting.values()}
        state = State(self._outermost_modules(fn, fresh), containers=containers)
        owned = {id(each) for each in state.tensors().values()}
        if any(id(each) not in owned and each not in self._names for each in self._initial):
            gc.collect()  # one that has no name may be the call's own, kept by a cycle
        for tensor in self._initial:
            if id(tensor) not in owned:
                state.loose[_unused(self._names.get(tensor, "a tensor"), state.tensors())] = tensor
        # A higher-order op hides the ops of its body, but not its frame.
        for tensor, name in self._names.items():
            if tensor.requires_grad and tensor.is_leaf and id(tensor) not in owned | fresh:
                state.loose[_unused(name, state.tensors())] = tensor
        return state

    def _outermost_modules(self, fn: Any, fresh: set[int]) -> dict[str, torch.nn.Module]:
        def takes_part(module: torch.nn.Module) -> bool:
            tensors = [*module.parameters(), *module.buffers()]
            if any(id(each) in fresh for each in tensors):
                return False
            called = any(each in self._called for each in module.modules())
            return module is fn or called or any(each in self._initial for each in tensors)

        modules = [module for module in self._modules if takes_part(module)]
        inner = {id(child) for module in modules for child in module.modules() if child is not module}
        named: dict[str, torch.nn.Module] = {}
        for module in modules:
            if id(module) not in inner:
                named[_unused(self._modules[module], named)] = module
        return named


def is_own(fn: Any, state: State) -> bool:
    """Whether `fn` is a module whose parameters and buffers are all the state that there is."""
    if list(state.modules.values()) != [fn]:
        return False
    return len(state.tensors()) == len([*fn.parameters(), *fn.buffers()])


def _unused(name: str, names: Any) -> str:
    candidates = itertools.chain([name], (f"{name} ({number})" for number in itertools.count(2)))
    return next(each for each in candidates if each not in names)
