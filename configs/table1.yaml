# Table 1 with the methods as the paper's text defines them.
command: init-stats
K: 3..7
n: 40
trials: 200
