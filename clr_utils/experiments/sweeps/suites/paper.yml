# The papers' own sizes, which need a GPU. First come the runs that two cores cannot reach, and
# that need no pretrained weights.
runs:
  # The VResNet paper's Tables 1 to 4, with its optimizer and then with ours.
  - &vresnets
    benchmark: cifar100-20
    method: espn
    backbone: [vresnet4, vresnet2, vresnet3, vresnet1]
    epochs: 20
    optimizer: adam
    pool: [max, avg, global-avg]
  - {<<: *vresnets, backbone: [gem-resnet18, vresnet3], optimizer: muon, pool: global-avg}
  - {<<: *vresnets, backbone: vresnet3, optimizer: muon, pool: global-avg, epochs: 60}
  # Its Table 5, under ESPN and, for forgetting, under SGD.
  - benchmark: cifar100-20
    method: espn
    optimizer: adam
    backbone: &table5
      [gem-resnet18, wrn-10-2, wrn-10-10, wrn-16-2, wrn-16-10, wrn-28-2, wrn-28-10,
       cifar-resnet34, cifar-resnet50, cifar-resnet101]
  - {benchmark: cifar100-20, method: sgd, backbone: *table5}
  - {<<: *vresnets, method: sgd, optimizer: sgd, lr: 0.01}
  - {<<: *vresnets, pool: [none, global-max]}
  # The CLR paper's Table 4.
  - &clr {benchmark: cifar100-10, method: clr, size: 224, epochs: 5, batch_size: 64}
  - {<<: *clr, method: bn-only}
  - {benchmark: cifar100-10, method: linear, size: 224}
  - {<<: *clr, backbone: [resnet50, convnext_tiny.fb_in22k]}
  # Chapters 5 to 7 and 11, on ResNet-18 and then on ResNet-50.
  - &domains
    benchmark: domains-14
    size: 224
    epochs: 10
    method:
      [clr, bn-only, finetune, sgd, er, ewc, online-ewc, si, lwf, confit, supsup, psp,
       clr-full, clr-reduced, clr-mixed]
  - &probes {benchmark: domains-14, size: 224, method: [linear, sgd-ll, head2toe]}
  - &one {<<: *domains, method: clr}
  - {<<: *one, method: [ccll, eft], warm_start: false, backbone: [resnet18, resnet50]}
  - {<<: *one, method: scratch, backbone: resnet18}
  - {<<: *one, init: random}
  - {<<: *one, train_norms: false}
  - {<<: *one, seed: [1, 2]}
  - {<<: *domains, backbone: resnet50}
  - {<<: *probes, backbone: resnet50}
  - {<<: *one, backbone: [swav-resnet50, dino-resnet50]}
  - {<<: *one, backbone: resnet50, route: true}
  - {<<: *clr, backbone: resnet50, route: true}
  # Chapter 13: routing against RanPAC, on one backbone.
  - {benchmark: cifar100-10, method: clr, backbone: dinov2-small, size: 224, epochs: 1, route: true,
     route_size: 224}
  - {benchmark: cifar100-10, method: ranpac, backbone: dinov2-small, size: 224}
  # Table 4's baselines.
  - {<<: *clr, method: [ccll, si, lwf, sgd]}
  - {<<: *clr, method: ewc, lr: 0.003}
  - {<<: *clr, method: icarl, lr: 0.001}
  - {<<: *clr, method: rps}
  # Chapters 9 and 10 on all twenty tasks: one thing changed at a time.
  - &narrow
    {benchmark: cifar100-20, method: [espn, sgd], backbone: vresnet3, width: 20, epochs: 20}
  - {<<: *narrow, seed: [1, 2]}
  - {<<: *narrow, backbone: [vresnet1, vresnet4, vresnet2]}
  - {<<: *narrow, width: [10, 40]}
  - {<<: *narrow, method: espn, pool: [avg, max]}
  - {<<: *narrow, method: sgd, pool: [avg, global-avg], lr: 0.01}
  # The random split, and the yardsticks for ESPN.
  - {benchmark: cifar100-20-random, method: espn, backbone: [gem-resnet18, vresnet3]}
  - {benchmark: cifar100-20, method: [packnet, scratch, joint], backbone: vresnet3}
  # The CLR authors' recipe, with every epoch's score.
  - {benchmark: cifar100-10, method: clr, recipe: authors, tasks: 2, track: true}
  # Further seeds.
  - {<<: *clr, method: [clr, bn-only], seed: [1, 2]}
  - {<<: *vresnets, seed: [1, 2]}
