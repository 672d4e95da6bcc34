name: pdecast
channels:
- conda-forge
dependencies:
- python 3.12.*
- dedalus 3.0.*
- pytorch-cpu 2.13.*
- h5py 3.16.*
- matplotlib-base 3.11.*
- netcdf4 1.7.*
- numpy 2.5.*
- pandas 3.0.*
- scipy 1.18.*
- xarray 2026.9.*
- wget *
- libblas * *openblas
- packaging <26
- c-compiler *
- cxx-compiler *
- fortran-compiler *
- pip
- pip:
  - -e .[dev]
  - clawpack==5.14.*
  - cyclopts==5.10.*
  - pydantic==2.14.*
  - pytorch-optimizer==4.1.*
  - snakemake==9.27.*
  - snakemake-executor-plugin-slurm==2.8.*
  - torchdiffeq==0.2.*
  - transformers==5.27.*
  - zarr==3.5.*
variables:
  SNAKEMAKE_PROFILE: $PIXI_PROJECT_ROOT/workflow/profiles/local
  PYTHONDONTWRITEBYTECODE: ''

