from punctum.cli import options


def demo(seed: options.Seed = 0, threads: options.Threads = None) -> None:
    """Simulate a movie, localize it knowing only the pixel size, and print the accuracy."""
    import time

    from punctum import Camera, localize
    from punctum.demo import CAMERA, describe_accuracy, simulate_experiment
    from punctum.localization.summary import summarize

    experiment = simulate_experiment(2000, seed)
    start = time.perf_counter()
    table = localize(experiment.movie, Camera(CAMERA.pixel_size), threads=threads)
    print(f"{summarize(table.attrs)}\n  took     {time.perf_counter() - start:.2f} s")
    print(describe_accuracy(table, experiment.truth))
