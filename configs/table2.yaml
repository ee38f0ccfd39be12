# Table 2 on simulated periodograms, since the paper's are unpublished.
# The paper states no m or stopping rule; these are the usual ones.
command: iterations
data: ../data/simulated-periodograms.csv
K: 3
starts: [method1, method2]
m: 2
stop: membership
tol: 1e-5
trials: 50
