// Throws through its own functions and through the C library's qsort.
#include <cstdlib>
#include <stdexcept>

namespace solver {
__attribute__((noipa)) int step(int number)
{
	if (number % 5 == 0)
		throw std::runtime_error("diverged");
	return number;
}

__attribute__((noipa)) int step(double number)
{
	return number > 1;
}

__attribute__((noipa)) int attempt(int number)
{
	try {
		return step(number) + step(0.5);
	} catch (const std::exception &) {
		return -1;
	}
}
}

int main()
{
	int caught = 0, numbers[] = { 2, 1 };

	for (int i = 0; i < 100; i++)
		caught += solver::attempt(i) < 0;
	for (int i = 0; i < 10; i++)
		try {
			qsort(numbers, 2, sizeof(int), [](const void *, const void *) -> int { throw 1; });
		} catch (int) {
			caught++;
		}
	return caught != 30;
}
