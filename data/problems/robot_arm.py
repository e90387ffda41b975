"""A planar arm of equal links. For each place that its hand can reach, find the smoothest pose.

fastqd map-elites --problem data/problems/robot_arm.py:robot_arm --param reach=0.5,1
"""

import math

import fastqd


@fastqd.problem(bounds=(-math.pi, math.pi), measures=[(-1, 1), (-1, 1)], minimize=True, worst=math.pi**2)
def robot_arm(angles, reach=1.0):
    x = y = heading = 0.0
    for angle in angles:
        heading += angle
        x += math.cos(heading) * reach / len(angles)
        y += math.sin(heading) * reach / len(angles)
    return angles.var(), (x, y)
