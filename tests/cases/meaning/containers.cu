// Each function gives 1 if its container works, and the optimiser folds them all.
#include <array>
#include <atomic>
#include <bitset>
#include <complex>
#include <functional>
#include <limits>
#include <tuple>

__device__ int arrays() {
    std::array a{1, 2, 3};
    std::array<int, 3> b{};
    b.fill(7);
    a.swap(b);
    const auto [x, y, z] = b;
    return x + y * z == 7 && std::get<1>(a) == 7 && b < a && a != b && *b.rbegin() == 3 && b.rbegin()[2] == 1
        && b.rend() - b.rbegin() == 3 && std::tuple_size<decltype(a)>::value == 3 && std::array<int, 0>().empty();
}

__device__ int tuples() {
    int a = 0, b = 0;
    std::tie(a, std::ignore, b) = std::make_tuple(1, 2.0, 3);
    std::tuple<long, char> wide = std::make_tuple(a, 'x');
    std::get<0>(std::make_tuple(std::ref(b))) += 1;
    auto [p, q, r, s] = std::tuple_cat(wide, std::make_pair(5, 6));
    std::tuple<int> one(1), other = one;
    return p == 1 && q == 'x' && r < s && b == 4 && std::get<char>(wide) == 'x' && one == other
        && std::make_tuple(1, 2) < std::make_tuple(1, 3)
        && std::get<1>(std::get<0>(std::make_tuple(std::make_tuple(1, 2), 3))) == 2
        && std::apply([](int x, int y) { return x - y; }, std::array<int, 2>{5, 3}) == 2;
}

__device__ int bits() {
    std::bitset<70> b(5);
    b[69] = true;
    b.flip(0);
    return b.test(69) && !b[0] && b[2] && (b ^ b).none() && (b | ~b).all() && (std::bitset<4>(0xff) >> 1).to_ulong() == 7
        && (std::bitset<4>(9) << 1).to_ulong() == 2;
}

__device__ int complexes() {
    std::complex<float> z(1, 2);
    z += 1.f;
    z -= std::complex<double>(0, 1);
    const std::complex<double> wide = z * 2.f;
    return wide == std::complex<double>(4, 2) && std::conj(z).imag() == -1 && (-z).real() == -2 && z != 2.f;
}

__device__ int limits() {
    return std::numeric_limits<char>::digits10 == 2 && std::numeric_limits<__int128>::max() >> 126 == 1;
}

__device__ int atomics() { return sizeof(std::atomic<short>) == 2; }
__device__ int count(std::atomic<int>& n) { return n = 1, n.fetch_add(1) + ++n; }

extern "C" __global__ void k(int* p) {
    *p = arrays() | tuples() << 1 | bits() << 2 | complexes() << 3 | limits() << 4 | atomics() << 5;
}
