command: init-stats
K: [3, 4, 5, 6, 7]
n: [40]
starts: [method1, method2]
levels: null
trials: 200
precision: null
max_trials: 1000000
plugin: []
seed: 0
