"""IC-NPDE's benchmarks: training the operator and the whole model, rolling out, and growth."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor

from pdecast.experiments.speed import recipe
from pdecast.experiments.speed.problems import signature_of
from pdecast.experiments.speed.settings import SpeedSettings
from pdecast.experiments.speed.timing import Seconds, TimedCase, require_close, seconds_of
from pdecast.forecasters.compilation import has_native_bfloat16
from pdecast.forecasters.icnpde.hypernetwork import Hypernetwork
from pdecast.forecasters.icnpde.inputs import Advance, OperatorInputs, loss_of
from pdecast.forecasters.icnpde.model import Icnpde
from pdecast.forecasters.icnpde.operator import Operator
from pdecast.forecasters.icnpde.settings import (
    HypernetworkSettings,
    IcnpdeSettings,
    OperatorSettings,
)
from pdecast.forecasters.icnpde.solver import advance
from pdecast.forecasters.icnpde.workspace import Workspace

type Variants = dict[str, Callable[[], Sequence[Tensor]]]

CONTEXT = 16
PERIODIC = (True, True)
# The adjoint method's gradient is not exact. On a GPU, torch's convolutions also round to TF32.
TOLERANCES = {"cpu": 1e-3, "cuda": 1e-2}
MIXED_TOLERANCE = 5e-2
RELEASES: dict[str, Callable[[], None]] = dict.fromkeys(("ours", "mixed"), Workspace.release)


@dataclass(frozen=True)
class Sizes:
    settings: SpeedSettings
    device: torch.device
    batch: int
    substeps: int
    grid: tuple[int, int]

    @classmethod
    def of(cls, settings: SpeedSettings, device: torch.device) -> "Sizes":
        batch, substeps = (1, 6) if device.type == "cpu" else (8, 30)
        grid = settings.side, settings.side
        return cls(settings, device, settings.batch or batch, settings.substeps or substeps, grid)

    def __str__(self) -> str:
        shape = "x".join(map(str, (self.batch, self.settings.fields, *self.grid)))
        size = f"state={shape};width={self.settings.width};substeps={self.substeps}"
        if self.device.type != "cpu":
            return size
        return f"{size};instructions={torch.backends.cpu.get_cpu_capability()}"

    def model_settings(self) -> IcnpdeSettings:
        settings, width = self.settings, self.settings.hypernetwork_width
        return IcnpdeSettings(
            operator=OperatorSettings(width=settings.width, groups=settings.groups),
            hypernetwork=HypernetworkSettings(
                width=width,
                blocks=settings.hypernetwork_blocks,
                heads=1 if width % 64 else width // 64,
                head_width=width,
                drop_path=0,
            ),
            substeps=self.substeps,
            compile=settings.compile,
        )

    def model(self) -> Icnpde:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            signature = signature_of(self.settings.fields, PERIODIC)
            return Icnpde(self.model_settings(), [signature], CONTEXT).to(self.device)

    def problem(self) -> OperatorInputs:
        shape = self.batch, self.settings.fields, *self.grid
        operator = Operator(self.model_settings().operator, signature_of(shape[1], PERIODIC))
        return OperatorInputs.draw(operator, shape, self.device)

    def ways(self, problem: OperatorInputs, names: Sequence[str]) -> dict[str, Advance]:
        """The baseline, ours, and those of `names` that differ from ours here."""
        ours = self.model_settings()
        others = {
            "mixed": replace(ours, precision="mixed" if self.has_mixed else "float32"),
            "uncompiled": replace(ours, compile=False),
        }
        chosen = {"ours": ours} | {name: others[name] for name in names if others[name] != ours}
        return {"baseline": partial(recipe.advance, problem.operator, substeps=self.substeps)} | {
            name: partial(advance, problem.operator, settings=each) for name, each in chosen.items()
        }

    @property
    def has_mixed(self) -> bool:
        return has_native_bfloat16(self.device)

    def check(self, variants: Variants) -> None:
        results = {name: run() for name, run in variants.items()}
        expected = results.pop("baseline")
        for name, found in results.items():
            tolerance = MIXED_TOLERANCE if name == "mixed" else TOLERANCES[self.device.type]
            require_close(f"{name} at {self}", found, expected, tolerance)


def train_step(
    settings: SpeedSettings, device: torch.device, others: Sequence[str] = ("mixed", "uncompiled")
) -> Iterator[TimedCase]:
    sizes = Sizes.of(settings, device)
    variants = _training(sizes, others)
    # The backward pass has two products for each of the forward pass's. Recomputing earns nothing.
    flops = 3 * 4 * sizes.substeps * sizes.problem().flops_per_evaluation
    yield TimedCase(
        "train_step",
        str(sizes),
        dict(variants),
        partial(sizes.check, variants),
        yardsticks={"matrix_peak": partial(_at_peak, flops, sizes)},
        releases=RELEASES,
    )


def growth(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    """`train_step` by substeps, and at ten times the cells."""
    short = replace(Sizes.of(settings, device), substeps=2)
    long = replace(short, grid=(10 * settings.side, settings.side))
    for sizes in (*(replace(short, substeps=n) for n in settings.growth_substeps), long):
        brief = replace(sizes, substeps=2)
        check = partial(brief.check, _training(brief))
        yield TimedCase(
            "growth", str(sizes), dict(_training(sizes)), check, most_rounds=1, releases=RELEASES
        )


def rollout(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    sizes = Sizes.of(settings, device)
    problem, steps = sizes.problem(), settings.rollout_steps

    def variants(steps: int) -> Variants:
        ways = sizes.ways(problem, ["mixed"])
        return {name: partial(problem.roll_out, way, steps) for name, way in ways.items()}

    flops = steps * 4 * sizes.substeps * problem.flops_per_evaluation
    yield TimedCase(
        "rollout",
        f"{sizes};steps={steps}",
        dict(variants(steps)),
        partial(sizes.check, variants(2)),
        most_rounds=1,
        yardsticks={"matrix_peak": partial(_at_peak, flops, sizes)},
    )


def train_model(settings: SpeedSettings, device: torch.device) -> Iterator[TimedCase]:
    """`train_step` with the hypernetwork before it."""
    sizes = Sizes.of(settings, device)
    hypernetwork, problem = sizes.model().hypernetwork, sizes.problem()
    assert isinstance(hypernetwork, Hypernetwork)
    shape = sizes.batch, CONTEXT, *problem.state.shape[1:]
    context = torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)

    def train(name: str, way: Advance) -> tuple[Tensor, Tensor]:
        if name == "baseline":
            theta = recipe.emit(hypernetwork, context)
        else:
            theta = hypernetwork(context, 0, bfloat16=name == "mixed")
        change = way(problem.state, theta) - problem.state
        gradients = torch.autograd.grad(loss_of(change), list(hypernetwork.parameters()))
        # The input layer's comes first, and has passed through every other layer.
        return change.detach(), gradients[0]

    ways = sizes.ways(problem, ["mixed"])
    variants: Variants = {name: partial(train, name, way) for name, way in ways.items()}
    size = f"{sizes};hypernetwork={settings.hypernetwork_width}x{settings.hypernetwork_blocks}"
    yield TimedCase(
        "train_model", size, dict(variants), partial(sizes.check, variants), releases=RELEASES
    )


def _training(sizes: Sizes, others: Sequence[str] = ()) -> Variants:
    problem = sizes.problem()
    return {name: partial(problem.train, way) for name, way in sizes.ways(problem, others).items()}


def _at_peak(flops: int, sizes: Sizes) -> Seconds:
    """How long `flops` take at the best rate of torch's float32 product of large matrices."""
    side = 1024 if sizes.device.type == "cpu" else 8192
    factor, product = torch.ones(2, side, side, device=sizes.device)
    multiply = partial(torch.mm, factor, factor, out=product)
    return Seconds(
        flops * min(seconds_of(multiply, sizes.device) for _ in range(5)) / (2 * side**3)
    )
