"""The registry of equations that can be simulated."""

EQUATIONS = {
    "burgers": "pdecast.sources.simulate.burgers:Burgers",
    "euler": "pdecast.sources.simulate.euler:Euler",
    "shear_flow": "pdecast.sources.simulate.shear_flow:ShearFlow",
}
