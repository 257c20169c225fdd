# The searches behind the default settings. Every run is scored on a fifth of the training images,
# held out; none sees a test split.
runs:
  # The same search over the learning rate for each method.
  - &small
    benchmark: cifar100-10
    method: clr
    size: 64
    tasks: 2
    holdout: 0.2
    grow: 1
    epochs: 2
    lr: [1e-3, 3e-3, 1e-2]
  - {<<: *small, method: bn-only, lr: [1e-3, 3e-3, 1e-2, 3e-2]}
  - {<<: *small, method: linear, epochs: 10, lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  - {<<: *small, method: sgd, lr: [1e-3, 3e-3, 1e-2]}
  # Table 4's baselines, which train for one epoch.
  - &rivals {<<: *small, method: ccll, epochs: 1, lr: [1e-3, 3e-3, 1e-2, 3e-2]}
  - {<<: *rivals, method: ewc, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *rivals, method: [si, lwf, icarl], lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  # RPS-Net's later tasks, which take three tasks to show how much they are forgotten.
  - {<<: *rivals, method: rps, tasks: 3, size: 48, limit: 2000, exemplars: 800, trials: 1, lr: 3e-4,
     boost: [1, 3, 10, 30]}
  # Three ways to spend the same arithmetic on CLR.
  - &large {<<: *small, tasks: 3, lr: 3e-3, size: 128, epochs: 3}
  - {<<: *large, size: 160, epochs: 2}
  - {<<: *large, size: 160, epochs: 3, grow: 0.6}
  # Networks trained from scratch.
  - &untrained
    benchmark: cifar100-20
    method: espn
    backbone: gem-resnet18
    tasks: 2
    holdout: 0.2
    epochs: 6
    optimizer: adam
    lr: [1e-3, 3e-3, 1e-2]
  - {<<: *untrained, optimizer: muon, lr: 1e-2, muon_lr: [0.01, 0.03, 0.1, 0.3]}
  - &muon {<<: *untrained, method: [packnet, scratch], optimizer: muon, lr: 1e-2, muon_lr: [0.01, 0.03, 0.1]}
  - {<<: *muon, method: packnet, muon_lr: 0.03, prune_until: 0.3}
  - {<<: *untrained, method: sgd, optimizer: sgd, lr: [0.03, 0.1, 0.3]}
  # ESPN's own settings, for the paper's optimizer and 20 epochs.
  - &twenty {<<: *untrained, epochs: 20, lr: 1e-2, penalty: [1, 0.1]}
  - {<<: *twenty, penalty: 0.1, min_channels: 0.3}
  # A rate at which SGD can train the largest head, for comparing poolings.
  - {<<: *untrained, method: sgd, backbone: vresnet3, width: 20, pool: none, optimizer: sgd, lr: [0.01, 0.03]}
  # Chapters 5 to 7: three values of each method's most sensitive setting, on four domains.
  - &domains
    {benchmark: domains-14, method: [clr, bn-only, ccll], size: 64, tasks: 4, limit: 320,
     holdout: 0.2, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *domains, method: sgd, statistics: [shared, task, frozen]}
  - {<<: *domains, method: linear, lr: [3e-3, 1e-2, 3e-2]}
  - {<<: *domains, method: [eft, psp], lr: [3e-4, 1e-3, 3e-3]}
  - {<<: *domains, method: [confit, sgd-ll, supsup], lr: [3e-3, 1e-2, 3e-2]}
  - {<<: *domains, method: finetune, lr: [1e-4, 3e-4, 1e-3]}
  - {<<: *domains, method: head2toe, lr: 1e-2, keep: [0.05, 0.2, 0.5]}
  - {<<: *domains, method: [ewc, online-ewc, si], lr: 1e-3, strength: [1e2, 1e3, 1e4]}
  - {<<: *domains, method: lwf, lr: 1e-3, strength: [0.3, 1, 3]}
  - {<<: *domains, method: er, lr: [3e-4, 1e-3, 3e-3]}
  - {<<: *domains, method: icarl, exemplars: 140, lr: [3e-4, 1e-3, 3e-3]}
  # Chapter 12: what a task of ten images a class needs.
  - &few
    {benchmark: domains-14, method: [clr, linear], size: 64, tasks: 6, shots: 10, limit: 300,
     holdout: 0.2, min_steps: [0, 50, 150]}
  - {<<: *few, method: clr, min_steps: 100, few_images: 1000}
  # Chapter 13, at the length of its runs. Each best rate has a worse one on either side.
  - &today
    {benchmark: domains-14, method: [clr, bn-only], size: 96, tasks: 4, holdout: 0.2,
     lr: [3e-3, 1e-2, 3e-2]}
  - {<<: *today, method: [lora, linear], lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *today, method: linear, backbone: [convnext_tiny.fb_in22k, dinov2-small],
     lr: [1e-3, 3e-3, 1e-2, 3e-2]}
  - &resnet {<<: *today, limit: 256, batch_size: 16, lr: [1e-3, 3e-3, 1e-2, 3e-2]}
  - {<<: *resnet, method: lora, lr: [3e-4, 1e-3, 3e-3, 1e-2]}
  - {<<: *resnet, method: linear, lr: [1e-3, 3e-3, 1e-2]}
  - &convnext {<<: *resnet, backbone: convnext_tiny.fb_in22k, method: [linear, bn-only]}
  - {<<: *convnext, method: [clr, lora], lr: [1e-3, 3e-3, 1e-2]}
  - &dino {<<: *resnet, backbone: dinov2-small, method: [linear, clr], lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *dino, method: bn-only, lr: [3e-3, 1e-2, 3e-2]}
  - {<<: *dino, method: lora, lr: [3e-4, 1e-3, 3e-3]}
  # Chapters 6 and 7, on every image.
  - {<<: *today, method: head2toe, lr: 1e-2, keep: [0.2, 0.5, 1]}
  - {<<: *today, method: ccll, warm_start: false}
  - {<<: *today, method: ccll, warm_start: true, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *today, method: eft, warm_start: false, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *today, method: eft, warm_start: true, lr: [3e-4, 1e-3, 3e-3]}
  - {<<: *today, method: clr, train_norms: false, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *today, method: [clr, bn-only, linear], backbone: resnet50, lr: [1e-3, 3e-3, 1e-2]}
  - {<<: *today, method: linear, backbone: resnet50, size: 160, lr: 3e-3}
  - {<<: *today, method: finetune, lr: [1e-4, 3e-4, 1e-3, 3e-3]}
  - {<<: *today, method: sgd, lr: [1e-3, 3e-3, 1e-2, 3e-2]}
  - {<<: *today, method: sgd, statistics: frozen, lr: [3e-4, 1e-3, 3e-3]}
