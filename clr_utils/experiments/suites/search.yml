# The searches behind the default settings. Every run is scored on a fifth of the training images,
# held out; none sees a test split.
runs:
  # The same three-step search over the learning rate for each method.
  - &small
    benchmark: cifar100-10
    method: clr
    size: 64
    tasks: 2
    holdout: 0.2
    grow: 1
    epochs: 2
    lr: [1e-3, 3e-3, 1e-2]
  - {<<: *small, method: bn-only, lr: [3e-3, 1e-2, 3e-2]}
  - {<<: *small, method: linear, epochs: 10, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *small, method: sgd, lr: [1e-3, 3e-3, 1e-2]}
  # Three ways to spend the same arithmetic on CLR.
  - &large {<<: *small, tasks: 3, lr: 3e-3, size: 128, epochs: 3}
  - {<<: *large, size: 160, epochs: 2}
  - {<<: *large, size: 160, epochs: 3, grow: 0.6}
