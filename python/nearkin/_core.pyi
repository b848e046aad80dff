"""The compiled half. The Rust sources say what the entries of each tuple are."""

from typing import TypeAlias

__version__: str

_Capsule: TypeAlias = object
_Stream: TypeAlias = int | None
_Cells: TypeAlias = tuple[_Capsule, _Capsule] | None
_Particles: TypeAlias = tuple[_Capsule, _Cells, _Capsule]
_Targets: TypeAlias = tuple[_Capsule, ...] | None

def fits_on_host(bytes: int) -> bool: ...

class Runner:
    def __new__(cls, gpu: int | None, packages: list[str]) -> Runner: ...
    def memory_in_use(self) -> int: ...
    def trim_memory(self) -> None: ...

class Search:
    def __new__(cls, runner: Runner, is_float64: bool, dimensions: int) -> Search: ...
    def update(self, stream: _Stream, particles: _Particles) -> None: ...
    def run(
        self,
        stream: _Stream,
        particles: _Particles | None,
        reach: tuple[float, tuple[_Capsule, str] | None, int | None],
        targets: _Targets,
        form: tuple[bool, bool, bool, bool, bool, bool],
    ) -> list[int]: ...
    def export(self, stream: _Stream, width: int | None, outputs: tuple[_Capsule, ...]) -> None: ...
    def histogram(self, stream: _Stream, particles: _Particles | None, edges: _Capsule, targets: _Targets) -> bytes: ...

class Gravity:
    def __new__(
        cls, runner: Runner, is_float64: bool, settings: tuple[float, float | None, str, float, bool, bool]
    ) -> Gravity: ...
    def run(
        self,
        stream: _Stream,
        masses: tuple[_Capsule, _Capsule, bool, float, _Capsule],
        targets: tuple[_Capsule, ...],
        outputs: tuple[_Capsule, ...],
    ) -> tuple[str, float | None, int]: ...

class Order:
    def __new__(cls, runner: Runner, is_float64: bool, dimensions: int, is_hilbert: bool) -> Order: ...
    def run(self, stream: _Stream, positions: _Capsule, output: _Capsule) -> None: ...

class PairList:
    def __new__(
        cls,
        runner: Runner,
        stream: _Stream,
        is_float64: bool,
        positions: _Capsule,
        cells: _Cells,
        settings: tuple[float, tuple[float, ...] | None, tuple[int, ...] | None, _Capsule],
    ) -> PairList: ...
    def update(self, stream: _Stream, positions: _Capsule, cells: _Cells) -> None: ...
    def set_force_field(
        self,
        dispersion: tuple[bool, _Capsule, _Capsule, bool | None] | None,
        electrostatics: tuple[_Capsule, float, bool, float, bool] | None,
    ) -> None: ...
    def forces(
        self, stream: _Stream, output: _Capsule, with_energies: bool
    ) -> tuple[list[float], list[list[float]]] | None: ...
    def find_pairs(self) -> tuple[int, int]: ...
    def take_pairs(self, stream: _Stream, atoms: _Capsule, shifts: _Capsule) -> None: ...
    def stats(self) -> tuple[list[int], float]: ...
    def audit(self) -> int: ...
