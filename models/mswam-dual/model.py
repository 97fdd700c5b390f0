"""MSWAM, the dual, on six points of a line."""

import ordmargin as om

X = [[0], [1], [3], [4], [9], [10]]
y = [1, 1, 2, 2, 3, 3]

model = om.build(om.MSWAMProblem(X, y, rho=[0.5, 0.5], C=1), "dual")
