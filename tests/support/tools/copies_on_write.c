/* copies_on_write FILE: says whether btrfs puts each write to it in new space. */
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>

int main(int argc, char **argv)
{
    int flags = 0;
    if (argc != 2 || ioctl(open(argv[1], O_RDONLY), FS_IOC_GETFLAGS, &flags) != 0)
        return 2;
    puts(flags & FS_NOCOW_FL ? "no" : "yes");
    return 0;
}
