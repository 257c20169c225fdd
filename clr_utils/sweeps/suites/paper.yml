# The papers' own sizes, most valuable first. These need a GPU.
runs:
  # The CLR paper's Table 4.
  - &clr {benchmark: cifar100-10, method: clr, size: 224, epochs: 5, batch_size: 64}
  - {<<: *clr, method: bn-only}
  - {benchmark: cifar100-10, method: linear, size: 224}
  - {<<: *clr, backbone: [resnet50, convnext_tiny.fb_in22k]}
  # The VResNet paper's Tables 1 to 4, with its optimizer and then with ours.
  - &vresnets
    benchmark: cifar100-20
    method: espn
    backbone: [vresnet3, vresnet1, vresnet4, vresnet2]
    epochs: 20
    optimizer: adam
    pool: [max, avg, global-avg]
  - {<<: *vresnets, backbone: [gem-resnet18, vresnet3], optimizer: muon, pool: global-avg}
  - {<<: *vresnets, backbone: vresnet3, optimizer: muon, pool: global-avg, epochs: 60}
  # Its Table 5, under ESPN and, for forgetting, under SGD.
  - benchmark: cifar100-20
    method: [espn, sgd]
    backbone:
      [gem-resnet18, wrn-10-2, wrn-10-10, wrn-16-2, wrn-16-10, wrn-28-2, wrn-28-10,
       cifar-resnet34, cifar-resnet50, cifar-resnet101]
  - {<<: *vresnets, method: sgd, optimizer: sgd, lr: 0.01}
  - {<<: *vresnets, pool: [none, global-max]}
  # The random split, and the yardsticks for ESPN.
  - {benchmark: cifar100-20-random, method: espn, backbone: [gem-resnet18, vresnet3]}
  - {benchmark: cifar100-20, method: [packnet, scratch, joint], backbone: vresnet3}
  # The CLR authors' recipe, with every epoch's score.
  - {benchmark: cifar100-10, method: clr, recipe: authors, tasks: 2, track: true}
  # Further seeds.
  - {<<: *clr, method: [clr, bn-only], seed: [1, 2]}
  - {<<: *vresnets, seed: [1, 2]}
