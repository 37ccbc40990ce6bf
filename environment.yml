# conda env create -f environment.yml && conda activate zslcore
name: zslcore
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - filelock=4.2
  - ipywidgets=8.1
  - joblib=1.6
  - jupyterlab=4.6
  - latex2mathml=3.77
  - lazy-loader=0.6
  - liac-arff=2.5
  - matplotlib-base=3.11
  - nbconvert-core=7.17
  - nbval=0.11
  - numba=0.65
  - numpy=2.4
  - pandas=3.0
  - papermill=2.7
  - pillow=12.3
  - platformdirs=4.13
  - pymatreader=1.3
  - pyyaml=6.0
  - requests=2.34
  - scikit-learn=1.9
  - scipy=1.18
  - seaborn-base=0.13
  - threadpoolctl=3.7
  - tqdm=4.70
  - urllib3=2.8
  - pip
  - pip:
      - pillow-heif==1.10.0  # conda-forge has no build for this Python
      - python-calamine==0.12.0  # conda-forge's is older, and reads #N/A as a blank
      - --editable .
