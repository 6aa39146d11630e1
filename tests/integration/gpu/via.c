/* Makes a call from inside this library, which the tests copy under each framework's file name. */
__attribute__((visibility("default"))) int via(int (*function)(long, long, long, long), long a,
                                               long b, long c, long d);

int via(int (*function)(long, long, long, long), long a, long b, long c, long d)
{
    volatile int result = function(a, b, c, d); /* not a tail call, so that this frame shows */
    return result;
}
