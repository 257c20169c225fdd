# What two CPU cores can do, most valuable first. These are the book's stored runs.
runs:
  # Chapters 9 and 10: the VResNet paper's protocol. Its Table 1 has every task, and ESPN's tasks do
  # not depend on later ones, so the first few can be compared row by row.
  - &protocol
    {benchmark: cifar100-20, method: espn, backbone: vresnet1, epochs: 20, optimizer: adam,
     pool: [avg, max, global-avg]}
  - {<<: *protocol, backbone: vresnet3, pool: avg, tasks: [5, 20]}
  - {<<: *protocol, backbone: vresnet4, pool: avg, tasks: 10}
  - {<<: *protocol, backbone: vresnet2, pool: avg, tasks: 5}
  # Chapter 4: the CLR paper's Table 4.
  - {benchmark: cifar100-10, method: clr}
  - {benchmark: cifar100-10, method: clr, backbone: convnext_tiny.fb_in22k, epochs: 1, lr: 0.001}
  # Chapter 8: the VResNet paper's baseline, with its optimizer.
  - &gem {benchmark: cifar100-20, method: espn, backbone: gem-resnet18, epochs: 20, optimizer: adam}
  - {<<: *gem, penalty: 0.1}
  - {<<: *gem, method: espn-shared}
  # Chapter 4's controls, and chapter 1.
  - {benchmark: cifar100-10, method: [bn-only, linear]}
  - {benchmark: cifar100-10, method: [sgd, joint, clr], size: 64, epochs: 1}
  - {benchmark: cifar100-10, method: linear, size: 64}
  # Table 4's baselines.
  - &table4 {benchmark: cifar100-10, method: [ccll, si, lwf], size: 64, epochs: 1}
  - {<<: *table4, method: ewc, lr: 0.003}
  - {<<: *table4, method: icarl, lr: 0.001}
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
  # Chapters 5 to 7 keep every comparison, on at most 640 images of each domain.
  - &domains {benchmark: domains-14, method: [clr, bn-only, ccll, sgd], size: 64, limit: 640, lr: 0.01}
  - &probe {<<: *domains, method: linear, lr: 0.003}
  - {<<: *probe, method: [sgd-ll, eft, supsup]}
  - {benchmark: domains-14, method: [ewc, online-ewc, si, lwf, er, confit], size: 64, limit: 640}
  - {<<: *domains, method: [psp, finetune], lr: 0.001}
  - {<<: *domains, method: head2toe, keep: 0.5}
  - {<<: *domains, method: scratch, backbone: resnet18, epochs: 3, batch_size: 32, shift: 0,
     optimizer: adam, momentum: 0.9, lr: 0.001}
  - {<<: *domains, method: sgd, statistics: task}
  - {<<: *domains, method: sgd, lr: 0.001, statistics: frozen}
  - &clr {<<: *domains, method: clr}
  - {<<: *clr, init: random}
  - {<<: *clr, method: [clr, bn-only], seed: [1, 2]}
  - {<<: *probe, seed: [1, 2]}
  - {<<: *clr, method: [clr-full, clr-reduced, clr-mixed]}
  - {<<: *clr, backbone: resnet18.a1_in1k}
  - {<<: *clr, pretrained: false, base: [frozen, first-task, rotations]}
  - {<<: *probe, method: [sgd-ll, linear], order: 1}
  # CLR and its two controls on every image, larger, over three seeds.
  - &whole {benchmark: domains-14, method: [clr, bn-only], size: 96, lr: 0.01, seed: [0, 1, 2]}
  - {<<: *whole, method: linear, lr: 0.003}
  # The strongest of the others at that scale, and plain SGD, with one seed.
  - {benchmark: domains-14, method: ewc, size: 96}
  - &rival {<<: *whole, method: finetune, lr: 0.0003, seed: 0}
  - {<<: *rival, method: ccll, lr: 0.01, warm_start: false}
  - {<<: *rival, method: eft, lr: 0.003, warm_start: false}
  - {<<: *rival, method: sgd, lr: 0.01}
  - {<<: *rival, method: head2toe, lr: 0.01, keep: 0.5}
  - {<<: *rival, method: clr, lr: 0.003, train_norms: false}
  # The paper's own backbone.
  - {<<: *rival, method: [clr, bn-only, linear], backbone: resnet50, lr: 0.003}
  # Chapter 11.
  - {benchmark: domains-14, method: clr, size: 64, lr: 0.01, route: true}
  - {benchmark: cifar100-10, method: clr, size: 64, epochs: 1, route: true}
  # Chapter 13: small tasks, each method at its searched rate, and then some on every image.
  - &few
    {benchmark: domains-14, method: [linear, bn-only, clr], size: 96, limit: 256, batch_size: 16,
     lr: 0.003}
  - {<<: *few, method: lora, lr: 0.001, backbone: [resnet18, dinov2-small]}
  - {<<: *few, backbone: convnext_tiny.fb_in22k, method: [bn-only, clr, lora]}
  - {<<: *few, backbone: convnext_tiny.fb_in22k, method: linear, lr: 0.01}
  - {<<: *few, backbone: dinov2-small, method: [linear, clr]}
  - {<<: *few, backbone: dinov2-small, method: bn-only, lr: 0.01}
  - {<<: *rival, method: lora, lr: 0.003}
  - {<<: *rival, method: linear, lr: 0.01, backbone: [convnext_tiny.fb_in22k, dinov2-small]}
  - {benchmark: cifar100-10, method: clr-ridge, shots: 80, flip: false, good_enough: 0, route: true}
  - {benchmark: cifar100-10, method: ranpac, backbone: dinov2-small, size: 126, shots: 80, flip: false}
