/* A kernel for vm_life.c. With no interrupt table, its first instruction is a triple fault. */
void enter(void);

void enter(void)
{
    __builtin_trap();
}
