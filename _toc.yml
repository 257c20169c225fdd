format: jb-book
root: book/index
parts:
  - caption: Reprogramming a frozen network
    numbered: 1
    chapters:
      - file: notebooks/01_forgetting
      - file: notebooks/02_clr_layer
      - file: notebooks/03_feature_maps
      - file: notebooks/04_clr_cifar100
      - file: notebooks/05_baselines
      - file: notebooks/06_many_domains
      - file: notebooks/07_clr_ablations
  - caption: Packing tasks into one network
    numbered: 1
    chapters:
      - file: notebooks/08_espn
      - file: notebooks/09_vresnets
      - file: notebooks/10_pooling
  - caption: Beyond the papers
    numbered: 1
    chapters:
      - file: notebooks/11_no_oracle
      - file: notebooks/12_your_images
      - file: notebooks/13_today
  - caption: The verdict
    chapters:
      - file: book/scorecard
      - file: book/notes
  - caption: Manual
    chapters:
      - file: book/running
      - file: book/own-images
      - file: book/checking
      - file: book/command
      - file: book/python
      - file: book/api
      - file: book/settings
      - file: book/records
      - file: book/data
      - file: book/speed
      - file: book/adding-a-method
      - file: book/contributing
      - file: book/references
