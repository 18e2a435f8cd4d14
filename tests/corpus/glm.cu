// Projects points with GLM, which tells CUDA's release by a macro of <cuda.h>.
#include <cuda.h>
#include <glm/glm.hpp>

extern "C" __global__ void project(const glm::mat4* camera, glm::vec3* points) {
    const glm::vec4 seen = *camera * glm::vec4(points[threadIdx.x], 1.0f);
    points[threadIdx.x] = glm::clamp(glm::normalize(glm::vec3(seen) / seen.w), -0.5f, 0.5f);
}
