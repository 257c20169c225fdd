# A CPU-only environment, a fraction of the size of PyPI's CUDA build of PyTorch:
#   micromamba create -f environment.yml && micromamba activate clr-book && python -m book.build
name: clr-book
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pytorch-cpu>=2.11
  - torchvision>=0.26
  - pip
  - pip:
      - --editable .[book]
