"""The compiled half. Each dictionary has the fields of a struct in `python/src`, which says what they mean."""

from typing import Any, TypeAlias, TypedDict, type_check_only

__version__: str

_Capsule: TypeAlias = object
_Stream: TypeAlias = int | None

@type_check_only
class Cells(TypedDict):
    vectors: bytes
    periodic: bytes

@type_check_only
class Particles(TypedDict):
    positions: _Capsule
    cells: Cells | None
    batch: _Capsule

@type_check_only
class Targets(TypedDict):
    points: _Capsule
    indices: _Capsule
    radii: _Capsule
    batch: _Capsule

@type_check_only
class Query(TypedDict):
    cutoff: float
    radii: tuple[_Capsule, str] | None
    at_most: int | None
    half: bool
    with_self: bool
    sorted: bool
    shifts: bool
    vectors: bool
    distances: bool

@type_check_only
class Bodies(TypedDict):
    positions: _Capsule
    masses: _Capsule
    law: str
    length: float
    lengths: _Capsule
    combine: str

def fits_on_host(bytes: int) -> bool: ...
def download(runner: Runner, stream: _Stream, array: _Capsule) -> bytes: ...

class Runner:
    def __new__(cls, gpu: int | None, packages: list[str]) -> Runner: ...
    def for_one_object(self) -> Runner: ...
    def take_peak_memory(self) -> int: ...
    def gpu_memory(self) -> int: ...
    def trim_memory(self) -> None: ...

class Search:
    def __new__(cls, runner: Runner, dtype: str, dimensions: int) -> Search: ...
    def update(self, stream: _Stream, particles: Particles) -> None: ...
    def run(
        self, stream: _Stream, particles: Particles | None, query: Query, targets: Targets | None
    ) -> tuple[int, int]: ...
    def export(self, stream: _Stream, outputs: dict[str, object]) -> None: ...
    def histogram(
        self, stream: _Stream, particles: Particles | None, edges: _Capsule, targets: Targets | None
    ) -> bytes: ...

class Gravity:
    def __new__(cls, runner: Runner, dtype: str, options: dict[str, object]) -> Gravity: ...
    def run(
        self, stream: _Stream, bodies: Bodies, targets: Targets | None, accelerations: _Capsule, potentials: _Capsule
    ) -> dict[str, Any]: ...

class CurveOrder:
    def __new__(cls, runner: Runner, dimensions: int, curve: str) -> CurveOrder: ...
    def sort(self, stream: _Stream, positions: _Capsule, out: _Capsule) -> None: ...

class PairList:
    def __new__(
        cls, runner: Runner, stream: _Stream, positions: _Capsule, cells: Cells | None, options: dict[str, object]
    ) -> PairList: ...
    def update(self, stream: _Stream, positions: _Capsule, cells: Cells | None) -> None: ...
    def set_force_field(self, lennard_jones: dict[str, object] | None, coulomb: dict[str, object] | None) -> None: ...
    def forces(self, stream: _Stream, out: _Capsule) -> None: ...
    def forces_and_energies(self, stream: _Stream, out: _Capsule) -> dict[str, Any]: ...
    def find_pairs(self) -> tuple[int, int]: ...
    def take_pairs(self, stream: _Stream, atoms: _Capsule, shifts: _Capsule) -> None: ...
    def stats(self) -> dict[str, Any]: ...
    def audit(self) -> int: ...
