# Table 1 as it was printed: the uniform variates take 100 values. See docs/paper.md.
command: init-stats
K: 3..7
n: 40
trials: 200
levels: 100
