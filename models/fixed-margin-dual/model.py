"""The fixed margin, the dual, on six points of a line."""

import ordmargin as om

X = [[0], [1], [3], [4], [9], [10]]
y = [1, 1, 2, 2, 3, 3]

model = om.build(om.FixedMarginProblem(X, y, C=1), "dual")
