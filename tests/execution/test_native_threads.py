"""BLAS rounds by its number of threads, so one seed gives one result only while its limit holds."""

from concurrent.futures import ThreadPoolExecutor

import scipy.linalg  # noqa: F401 (it loads BLAS)
from threadpoolctl import threadpool_info, threadpool_limits

from evosift.execution.native_threads import one_blas_thread, openmp_threads


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_fold_that_ends_leaves_the_limit_of_one_that_goes_on():
    with threadpool_limits(2, "blas"):
        earlier_fold = openmp_threads(1)
        with one_blas_thread():
            earlier_fold.restore_original_limits()
            assert blas_threads() == {1}


def test_the_limit_is_set_again_after_other_code_has_lifted_it():
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        with one_blas_thread():
            threadpool_limits(2, "blas")
            with one_blas_thread():
                assert blas_threads() == {1}
        assert blas_threads() == before


def test_any_thread_sets_and_lifts_the_limit():
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(1) as pool:
        before = blas_threads()
        assert pool.submit(one_blas_thread()(blas_threads)).result() == {1}
        assert blas_threads() == before
