# What each chapter's `lab` runs at each profile. The stored runs are those of `laptop`.
01_forgetting: &pretrained
  smoke: {benchmark: starter, size: 32, epochs: 1, tasks: 3, limit: 64}
  quick: {benchmark: starter, epochs: 4, tasks: 3}
  laptop:
    {benchmark: cifar100-10, size: 64, grow: 1, epochs: 1,
     tuned: &table4 {ewc: {lr: 0.003}, icarl: {lr: 0.001}}}
  paper: {benchmark: cifar100-10, size: 224, grow: 1, epochs: 5, batch_size: 64, tuned: *table4}
02_clr_layer: &table4_clr
  smoke: {benchmark: starter, size: 32, epochs: 1, tasks: 2, limit: 32}
  quick: {benchmark: starter, epochs: 4, tasks: 3}
  laptop: {benchmark: cifar100-10}
  paper: {benchmark: cifar100-10, size: 224, grow: 1, epochs: 5, batch_size: 64}
03_feature_maps:
  smoke: {benchmark: starter, size: 32, epochs: 1, tasks: 3, limit: 16, batch_size: 8}
  quick: {benchmark: starter, epochs: 3, tasks: 3}
  laptop: {benchmark: starter, size: 128, epochs: 12, tasks: 3}
  paper: {benchmark: starter, size: 224, epochs: 30, tasks: 3}
04_clr_cifar100:
  <<: *table4_clr
  paper: {benchmark: cifar100-10, size: 224, grow: 1, epochs: 5, batch_size: 64, tuned: *table4}
05_baselines: &domains
  smoke: {benchmark: starter, backbone: gem-resnet18, width: 4, blocks: [1, 1], size: 16,
          epochs: 1, tasks: 2, limit: 32, batch_size: 16}
  quick: {benchmark: starter, size: 32, epochs: 3, tasks: 3, limit: 192}
  laptop:
    benchmark: domains-14
    size: 64
    limit: 640
    tuned:
      clr: &faster {lr: 0.01}
      clr-full: *faster
      clr-reduced: *faster
      clr-mixed: *faster
      bn-only: *faster
      ccll: *faster
      sgd: *faster
      linear: {lr: 0.003}
      sgd-ll: {lr: 0.003}
      eft: {lr: 0.003}
      supsup: {lr: 0.003}
      finetune: {lr: 0.001}
      head2toe: {keep: 0.5}
      scratch: {backbone: resnet18, epochs: 3, batch_size: 32, shift: 0,
                optimizer: adam, momentum: 0.9, lr: 0.001}
  paper: {benchmark: domains-14, size: 224, epochs: 10}
06_many_domains:
  smoke: {benchmark: starter, backbone: gem-resnet18, width: 4, blocks: [1, 1], size: 16,
          epochs: 1, tasks: 2, limit: 32, batch_size: 16}
  quick: {benchmark: starter, size: 32, epochs: 3, tasks: 3, limit: 192}
  laptop:
    {benchmark: domains-14, size: 96,
     tuned: {clr: {lr: 0.01}, bn-only: {lr: 0.01}, linear: {lr: 0.003},
             ccll: {lr: 0.01, warm_start: false},
             finetune: {lr: 0.0003}, head2toe: {keep: 0.5}, sgd: {lr: 0.01}, sgd-ll: {lr: 0.003},
             eft: &eft {lr: 0.003, warm_start: false}, supsup: {lr: 0.003}}}
  paper: &afresh
    {benchmark: domains-14, size: 224, epochs: 10,
     tuned: {ccll: {warm_start: false}, eft: {warm_start: false}}}
07_clr_ablations:
  <<: *domains
  laptop:
    benchmark: domains-14
    size: 96
    tuned: {clr: {lr: 0.01}, bn-only: {lr: 0.01}, linear: {lr: 0.003}, finetune: {lr: 0.0003},
            head2toe: {keep: 0.5}, eft: *eft}
  paper: *afresh
08_espn: &untrained
  smoke: {benchmark: starter, width: 6, epochs: 1, tasks: 2, limit: 32, batch_size: 16}
  quick: {benchmark: starter, width: 8, epochs: 10, tasks: 2, batch_size: 32}
  # The VResNet paper's protocol. A width of null leaves each network its own.
  laptop: &protocol
    {benchmark: cifar100-20, width: null, epochs: 20,
     tuned: {espn: &adam {optimizer: adam}, packnet: *adam, scratch: *adam}}
  paper: *protocol
09_vresnets: *untrained
10_pooling: *untrained
11_no_oracle:
  smoke: {benchmark: starter, size: 32, epochs: 1, tasks: 2, limit: 24}
  quick: {benchmark: starter, size: 32, epochs: 4, tasks: 4, limit: 200}
  laptop: {benchmark: domains-14, size: 64, lr: 0.01}
  paper: {benchmark: domains-14, size: 224, epochs: 10}
12_your_images:
  smoke: {benchmark: starter, size: 32, epochs: 1, tasks: 2, limit: 50}
  quick: {benchmark: starter, size: 56, epochs: 2, tasks: 2, limit: 200}
  laptop: {benchmark: starter, size: 128, tasks: 2}
  paper: {benchmark: starter, size: 224, tasks: 2}
13_today:
  smoke: {benchmark: starter, size: 32, epochs: 1, tasks: 2, limit: 24}
  quick: {benchmark: starter, size: 56, epochs: 3, tasks: 3, limit: 192}
  laptop: {benchmark: domains-14, size: 96, epochs: 3, limit: 256, batch_size: 16}
  paper: {benchmark: domains-14, size: 224, epochs: 10}
