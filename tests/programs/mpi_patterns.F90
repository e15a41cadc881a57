! The ring, halo and alltoallv of mpi_patterns.c. With -DF08 it uses the newer module.
program patterns
#ifdef F08
  use mpi_f08
  implicit none
  type(MPI_Request) :: requests(8)
#else
  use mpi
  implicit none
  integer :: requests(8)
#endif
  integer, parameter :: items = 20000
  double precision, save :: out(items), in(items, 4)
  integer :: rank, ranks, e, word
  character(20) :: name

  call MPI_Init(e)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, e)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, e)
  do word = 1, command_argument_count()
    call get_command_argument(word, name)
    if (name == 'ring') call ring()
    if (name == 'halo') call halo()
    if (name == 'alltoallv') call alltoallv()
  end do
  call MPI_Finalize(e)

contains

  subroutine ring()
    integer :: lap, n, next

    next = modulo(rank + 1, ranks)
    do lap = 0, 4
      n = 2 * 10**lap
      if (rank == 0) call MPI_Send(out, n, MPI_DOUBLE_PRECISION, next, lap, MPI_COMM_WORLD, e)
      call MPI_Recv(in, n, MPI_DOUBLE_PRECISION, modulo(rank - 1, ranks), lap, MPI_COMM_WORLD, &
                    MPI_STATUS_IGNORE, e)
      if (rank /= 0) call MPI_Send(out, n, MPI_DOUBLE_PRECISION, next, lap, MPI_COMM_WORLD, e)
    end do
  end subroutine

  subroutine halo()
    integer, parameter :: counts(4) = [16, 16, items, items]
    integer :: peers(4), step, side

    peers = [ieor(rank, 1), ieor(rank, 1), modulo(rank + 2, ranks), modulo(rank - 2, ranks)]
    do step = 1, 3
      do side = 1, 4
        call MPI_Irecv(in(:, side), counts(side), MPI_REAL, peers(side), ieor(side - 1, 1), &
                       MPI_COMM_WORLD, requests(side), e)
      end do
      do side = 1, 4
        call MPI_Isend(out, counts(side), MPI_REAL, peers(side), side - 1, MPI_COMM_WORLD, &
                       requests(4 + side), e)
      end do
      call MPI_Waitall(8, requests, MPI_STATUSES_IGNORE, e)
      call MPI_Allreduce(MPI_IN_PLACE, in, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, e)
    end do
  end subroutine

  subroutine alltoallv()
    integer :: sent(ranks), received(ranks), places(ranks), round, peer

    do round = 1, 2
      sent = [(round * (rank * 100 + peer * 7), peer = 0, ranks - 1)]
      places = [(peer * items / 8, peer = 0, ranks - 1)]
      call MPI_Alltoall(sent, 1, MPI_INTEGER, received, 1, MPI_INTEGER, MPI_COMM_WORLD, e)
      call MPI_Alltoallv(out, sent, places, MPI_INTEGER, in, received, places, MPI_INTEGER, &
                         MPI_COMM_WORLD, e)
      call MPI_Barrier(MPI_COMM_WORLD, e)
    end do
  end subroutine

end program
