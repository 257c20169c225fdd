# What two CPU cores can do, most valuable first. These are the book's reference results.
runs:
  # Chapter 4: the CLR paper's Table 4.
  - {benchmark: cifar100-10, method: clr}
  # Chapter 8: the VResNet paper's baseline, with its optimizer.
  - &gem {benchmark: cifar100-20, method: espn, backbone: gem-resnet18, epochs: 20, optimizer: adam}
  - {<<: *gem, penalty: 0.1, min_channels: 0.3}
  # Chapter 4's controls, and chapter 1.
  - {benchmark: cifar100-10, method: [bn-only, linear]}
  - {benchmark: cifar100-10, method: [sgd, joint, clr], size: 64, epochs: 1}
  - {benchmark: cifar100-10, method: linear, size: 64}
  # Chapters 8 to 10 keep every comparison, on four tasks of six epochs.
  - &study
    benchmark: cifar100-20
    method: espn
    backbone: gem-resnet18
    epochs: 6
    tasks: 4
  - {<<: *study, budget: [0.1, 0.5, 1]}
  - {<<: *study, method: packnet, prune_until: 0.3}
  - {<<: *study, method: scratch}
  - {<<: *study, optimizer: adam, train_head: [true, false]}
  - {<<: *study, benchmark: cifar100-20-random}
  - &twice {<<: *study, method: [espn, sgd], backbone: vresnet3, width: 20}
  - {<<: *twice, seed: [1, 2]}
  - &pools {<<: *twice, method: espn, pool: [global-avg, avg, max, none, global-max]}
  - {<<: *pools, method: sgd, lr: 0.01}
  - {<<: *twice, backbone: [gem-resnet18, vresnet1, vresnet4, vresnet2]}
  - {<<: *twice, width: [10, 40]}
