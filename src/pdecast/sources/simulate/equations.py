"""The registry of equations that can be simulated."""

EQUATIONS = {
    "burgers": "pdecast.sources.simulate.burgers:Burgers",
    "compressible_ns": "pdecast.sources.simulate.compressible_ns:CompressibleNS",
    "diffusion_reaction": "pdecast.sources.simulate.diffusion_reaction:DiffusionReaction",
    "euler": "pdecast.sources.simulate.euler:Euler",
    "incompressible_ns": "pdecast.sources.simulate.incompressible_ns:IncompressibleNS",
    "llm_tasks": "pdecast.sources.simulate.spline.equation:LlmTasks",
    "shallow_water": "pdecast.sources.simulate.shallow_water:ShallowWater",
    "shear_flow": "pdecast.sources.simulate.shear_flow:ShearFlow",
    "waves": "pdecast.sources.simulate.waves:Waves",
}
