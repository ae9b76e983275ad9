@Module({ controllers: [TrashController] })
export class TrashModule {}
