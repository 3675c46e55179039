! A matrix product from Fortran, through iso_c_binding.
! The library sees a column-major matrix as its transpose. Since (A B)' = B' A', passing B before A gives C = A B.
program from_fortran
    use, intrinsic :: iso_c_binding
    implicit none

    interface
        integer(c_int) function gpuk_matmul_tiled(context, element_type, m, n, k, a, b, c) bind(c)
            import :: c_int, c_ptr, c_size_t, c_double
            type(c_ptr), value :: context
            integer(c_int), value :: element_type
            integer(c_size_t), value :: m, n, k
            real(c_double), intent(in) :: a(*), b(*)
            real(c_double), intent(out) :: c(*)
        end function
    end interface

    integer(c_int), parameter :: gpuk_ok = 0, gpuk_f64 = 2
    integer(c_size_t), parameter :: m = 30, n = 20, k = 50
    real(c_double) :: a(m, k), b(k, n), c(m, n)
    integer(c_int) :: status

    call random_number(a)
    call random_number(b)
    status = gpuk_matmul_tiled(c_null_ptr, gpuk_f64, n, m, k, b, a, c)
    if (status /= gpuk_ok) error stop "gpuk_matmul_tiled failed"

    if (.not. all(abs(c - matmul(a, b)) < 1e-12_c_double)) error stop "WRONG"
    print "(a)", "right"
end program
