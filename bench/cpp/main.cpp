// The C++ core alone, on one thread. It prints a line of JSON a task, which `python -m bench` adds to its table.
// The scenes are those of the Python tasks of the same names, drawn anew.
#include "measure.hpp"

int main() {
    punctum::bench::time_spots();
    punctum::bench::time_tables();
    punctum::bench::time_signals();
    punctum::bench::time_molecules();
}
