"""Lets PyIceberg read from the mini cluster; its own HDFS client needs Hadoop's native library."""

from io import BytesIO

from pyiceberg.io import FileIO, InputFile
from services.jvm.hdfs import Hdfs


class WebHdfsFile(InputFile):
    def __init__(self, location, cluster):
        super().__init__(location)
        self.cluster = cluster

    def __len__(self):
        return self.cluster.get(self.location, "GETFILESTATUS").json()["FileStatus"]["length"]

    def exists(self):
        return self.cluster.get(self.location, "GETFILESTATUS").ok

    def open(self, seekable=True):
        return BytesIO(self.cluster.read(self.location))


class WebHdfsIO(FileIO):
    def new_input(self, location):
        return WebHdfsFile(location, Hdfs(int(self.properties["port"])))

    def new_output(self, location):
        raise PermissionError(f"{location}: this client only reads")

    delete = new_output
