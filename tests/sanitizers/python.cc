// A Python that can load the sanitized module. With LD_PRELOAD, every server that a test starts
// would get the sanitizer too.

extern "C" int Py_BytesMain(int count, char** words);

// Python leaves much unfreed at its end.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }

int main(int count, char** words) { return Py_BytesMain(count, words); }
