// Small fixed-size linear algebra on Eigen.
#include <Eigen/Core>
#include <Eigen/Geometry>

extern "C" __global__ void move_points(const Eigen::Matrix3f* turn, Eigen::Vector3f* points, float* lengths) {
    const Eigen::Vector3f moved = *turn * points[threadIdx.x] + Eigen::Vector3f::UnitX();
    points[threadIdx.x] = moved.cross(Eigen::Vector3f::UnitZ()).normalized();
    lengths[threadIdx.x] = moved.norm() + turn->trace();
}
